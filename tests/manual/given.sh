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
cp app.c server.c
block prefetch.md text >hints.txt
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

mkdir moved
profkit merge --path-prefix==/ci/build-17 app.profdata -o moved/app.profdata

# Samples.
clang -O2 -g -fdebug-info-for-profiling -fno-omit-frame-pointer app.c -o server
clang -O2 -g -fdebug-info-for-profiling app.c -o app
profkit record -o app.data -- ./app >/dev/null
profkit merge recorded.txt -o app.afdo
mkdir hosts
copies app.afdo {monday,friday,production,web,batch,checked-in,fresh,hosts/1,hosts/2}.afdo

# C++, before and after a renaming.
mkdir renamed
clang++ -fprofile-generate app.cpp -o old-app
train old-app renamed/old.profdata
clang++ -DNEW_NAMES app.cpp -o renamed/new-app
printf '_ZN3geo4areaERKNS_6SquareE:9:9\n 1: 9\n' | profkit merge - -o renamed/old.afdo
