#!/usr/bin/env bash
# Makes the programs and profiles that the manual takes as given, under its names, in a copy of project/.
# A subfolder has what one page means by a name that the others use too.
set -euo pipefail

# train PROGRAM PROFILE [INPUT]
train() {
    LLVM_PROFILE_FILE=run.profraw "./$1" "${@:3}" >/dev/null
    profkit merge run.profraw -o "$2"
}

# copies FILE NAME...
copies() {
    local name
    for name in "${@:2}"; do cp "$1" "$name"; done
}

# block PAGE LANGUAGE
block() {
    sed -n "/^\`\`\`$2\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$CHECKOUT/docs/$1"
}

echo "7 plums and 1200 grapes" >input
copies app.c server.c tests.c
block editing.md text >hints.txt
instrument=(clang -O2 -DROUNDS=1000 -fprofile-generate)

# Instrumentation.
"${instrument[@]}" -ftemporal-profile app.c -o app-instrumented
mkdir profiles runs
for run in $(seq 20); do LLVM_PROFILE_FILE=profiles/$run.profraw ./app-instrumented >/dev/null; done
cp profiles/* runs
cp profiles/1.profraw default.profraw
profkit merge profiles -o app.profdata
train app-instrumented short.profdata input
train app-instrumented old.profdata
copies app.profdata {training,checked-in,fresh,release,history,long}.profdata
copies short.profdata {production,today}.profdata
"${instrument[@]}" -ftemporal-profile -UROUNDS -DROUNDS=1 app.c -o starter
LLVM_PROFILE_FILE=startup.profraw ./starter >/dev/null

mkdir -p damaged/runs
cp profiles/* damaged/runs
truncate --size=500 damaged/runs/17.profraw
truncate --size=0 damaged/runs/18.profraw

mkdir edited
sed 's/^    return value;/    if (value > 9999) puts("large");\n&/' app.c >edited/app.c
(cd edited && "${instrument[@]}" app.c -o app-instrumented)
train edited/app-instrumented new.profdata input
cp app.profdata v1.profdata
cp app-instrumented app-v1
cp edited/app-instrumented app-v2

mkdir moved
profkit merge --path-prefix==/ci/build-17 app.profdata -o moved/app.profdata

# Samples.
clang -O2 -g -fdebug-info-for-profiling -fno-omit-frame-pointer app.c -o server
clang -O2 -g -fdebug-info-for-profiling app.c -o app
profkit record -o app.data -- ./app >/dev/null
profkit merge recorded.txt -o app.afdo
mkdir hosts
copies app.afdo {monday,friday,production,web,batch,v1,checked-in,fresh,hosts/1,hosts/2}.afdo

# C++, before and after a renaming.
mkdir renamed
clang++ -fprofile-generate app.cpp -o old-app
train old-app renamed/old.profdata
clang++ -DNEW_NAMES app.cpp -o renamed/new-app
printf '_ZN3geo4areaERKNS_6SquareE:9:9\n 1: 9\n' | profkit merge - -o renamed/old.afdo

# A project for `profkit pgo`, with each of its build systems.
mkdir unoptimised
cp -r app.c Cargo.toml src input unoptimised
cp input unoptimised/other
printf 'CFLAGS = -O2 -DROUNDS=1000\napp: app.c\n' >unoptimised/Makefile
{ cat CMakeLists.txt; printf 'enable_testing()\nadd_test(app app)\n'; } >unoptimised/CMakeLists.txt

# Coverage: a project before its first build, and one with two tests' profiles, a branch and an edit.
mkdir uncovered
cp -r app.c Cargo.toml src uncovered
printf 'CPPFLAGS = -DROUNDS=1\napp: app.c\ntest: app\n\t./app\n' >uncovered/Makefile

mkdir -p covered/build covered/.cargo
cp -r Cargo.toml src input covered
cd covered
{ yes '' | head -n 87 || true; cat ../app.c; } >src/parser.c # so that line 120 has code
export GIT_CONFIG_GLOBAL=/dev/null
commit=(git -c user.name=reader -c user.email=reader@example.org commit -qam edit)
git init -q --initial-branch=main
git add src
"${commit[@]}"
git switch -qc change
sed -i 's/state >> 13/state >> 14/' src/parser.c
"${commit[@]}"
read -ra coverage < <(profkit flags --coverage)
clang -DROUNDS=1 -fcoverage-compilation-dir=. src/parser.c "${coverage[@]}" -o tests
LLVM_PROFILE_FILE=profiles/builtin/%p-%m.profraw ./tests >/dev/null
LLVM_PROFILE_FILE=profiles/file/%p-%m.profraw ./tests input >/dev/null
profkit merge profiles -o tests.profdata
sed -i 's/sum += parse/sum ^= parse/' src/parser.c
touch --date=yesterday src/parser.c
printf 'test:\n\t./tests\n' >Makefile
echo 'add_test(parser ../tests)' >build/CTestTestfile.cmake
echo "build.rustflags = '$(profkit flags --coverage --rustc)'" >.cargo/config.toml
