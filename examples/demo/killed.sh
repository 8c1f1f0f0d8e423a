#!/usr/bin/env bash
# A program that is killed keeps its profile, if it was linked with profkit's runtime.
set -euo pipefail
profkit=$(realpath "$(dirname "$0")/../../build/profkit")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cat >server.c <<'END'
#include <signal.h>
static void handle_request(void) {}
int main(void) {
    for (int i = 0; i < 1000; i++) handle_request();
    raise(SIGKILL);
}
END

# run_killed NAME [LINK_FLAGS...]
run_killed() {
    clang -fprofile-instr-generate server.c "${@:2}" -o "$1"
    { LLVM_PROFILE_FILE=$1.profraw "./$1" || true; } 2>/dev/null
}

echo "A server handles 1,000 requests and then gets SIGKILL."
run_killed stock
echo "With clang's runtime it leaves $(wc -c <stock.profraw) bytes."
run_killed kept "$("$profkit" flags --clang)"
echo "With \$(profkit flags) on the link line:"
"$profkit" show --function=handle_request kept.profraw | grep -E 'handle_request|Function count'
