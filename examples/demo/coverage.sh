#!/usr/bin/env bash
# Goes from a test suite to a coverage report, with no tool of LLVM's but the compiler.
set -euo pipefail
clang=${CLANG:-clang}
cp "$(dirname "$0")/calculator.c" .

profkit() {
    "$PROFKIT" "$@"
}

cat >tests.sh <<'END'
set -e
test "$(./calculator '3 4 + dup *')" = 49
test "$(./calculator '1 2 max 3 max 9 min neg')" = -3
echo "Both tests passed."
END

echo "\$ $clang \$(profkit flags --coverage) calculator.c -o calculator"
read -ra flags <<<"$(profkit flags --coverage)"
"$clang" "${flags[@]}" calculator.c -o calculator
echo "\$ profkit cov run --show-region-summary=false -- sh tests.sh"
profkit cov run --show-region-summary=false -- sh tests.sh
