#!/usr/bin/env bash
# Makes the compilers' raw profiles in ../inputs again. They are stored, so that the tests need no compiler.
# The other inputs are synthetic.
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
inputs=$sources/../inputs
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$sources/demo.cpp" "$scratch"
cd "$scratch"

# profile NAME CLANG_RELEASE 'ARGUMENT OF EACH RUN' FLAGS...
profile() {
    "clang-$2" -O1 -fno-rtti -fno-exceptions -Wl,--build-id "${@:4}" demo.cpp -o demo
    for argument in $3; do LLVM_PROFILE_FILE=$inputs/$1-$argument.profraw ./demo "$argument"; done
}

profile fe 22 '7 100' -fprofile-instr-generate -fcoverage-mapping
profile mcdc 22 '22 100' -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc
profile ir 22 '7 100 1000' -fprofile-generate
llvm-profdata-22 merge "$inputs/ir-100.profraw" -o ir.profdata
profile csir 22 '7 100' -O2 -fprofile-use=ir.profdata -fcs-profile-generate
profile vtable 22 '7 100' -fprofile-generate -mllvm -enable-vtable-value-profiling
profile plain-names 22 100 -fprofile-generate -mllvm -enable-name-compression=false
profile entry-first 22 100 -fprofile-generate -mllvm -pgo-instrument-entry
profile loop-entries 22 100 -fprofile-generate -mllvm -pgo-instrument-loop-entries
profile entry-coverage 22 '7 100' -fprofile-generate -mllvm -pgo-function-entry-coverage
profile block-coverage 22 '7 100' -fprofile-generate -mllvm -pgo-block-coverage
profile temporal 22 '7 22 101' -fprofile-generate -mllvm -pgo-temporal-instrumentation
profile clang19-ir 19 100 -fprofile-generate
cat "$inputs/ir-7.profraw" "$inputs/ir-100.profraw" >"$inputs/concatenated.profraw"
for release in 13 14 16; do
    profile "clang$release-ir" "$release" 100 -fprofile-generate
    profile "clang$release-fe" "$release" 100 -fprofile-instr-generate
done
