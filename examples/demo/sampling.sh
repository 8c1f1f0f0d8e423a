#!/usr/bin/env bash
# Three commands make an ordinary optimised program faster, with no perf and no special hardware.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
PROFKIT=$(realpath "${PROFKIT:-$here/../../build/profkit}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$here/query.c" .

profkit() {
    "$PROFKIT" "$@"
}

show() {
    echo "\$ $*"
    "$@"
}

# Processor time, on other rows than those of the recording.
milliseconds() {
    local TIMEFORMAT=%3U seconds
    seconds=$({ time "$1" 2 10000 >"$1.out"; } 2>&1)
    echo $((10#${seconds//[.,]/}))
}

flags=(-O2 -g -fdebug-info-for-profiling)
show clang "${flags[@]}" query.c -o app
show profkit record -o app.data -- ./app 1 50000
show profkit gen --binary=app --perfdata=app.data -o app.afdo
show clang "${flags[@]}" -fprofile-sample-use=app.afdo query.c -o faster

before=999999 after=999999
for _ in 1 2 3 4 5; do
    took=$(milliseconds ./app)
    before=$((took < before ? took : before))
    took=$(milliseconds ./faster)
    after=$((took < after ? took : after))
done
cmp app.out faster.out
ratio=$((100 * before / after))
printf 'On other input, %d ms before and %d ms after: %d.%02d times as fast.\n' \
    "$before" "$after" $((ratio / 100)) $((ratio % 100))
