#!/usr/bin/env bash
# Merges a program's profiles, and uses the result for a PGO build.
set -euo pipefail
clang=${CLANG:-clang}
cp "$(dirname "$0")/calculator.c" .

profkit() {
    "$PROFKIT" "$@"
}

step() {
    echo "\$ $*"
    "$@"
}

train() {
    echo "(running the calculator on three inputs)"
    for input in '3 4 + dup *' '1 2 max 3 max 9 min neg' '1 0 /'; do
        LLVM_PROFILE_FILE=$1/%p.profraw ./calculator "$input" >/dev/null || true
    done
}

step "$clang" -O2 -fprofile-generate calculator.c -o calculator
train pgo
step profkit merge pgo -o pgo.profdata
step profkit show --topn=3 pgo.profdata
step "$clang" -O2 -fprofile-use=pgo.profdata calculator.c -o calculator
step ./calculator '6 7 *'
weights=$("$clang" -O2 -fprofile-use=pgo.profdata -S -emit-llvm calculator.c -o - | grep -c branch_weights)
echo "The rebuild took $weights sets of branch weights from the profile."
