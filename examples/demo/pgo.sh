#!/usr/bin/env bash
# One command makes a real program faster: Lua, with its own Makefile, as Debian's librust-lua52-sys-dev has it.
set -euo pipefail
cp -r /usr/share/cargo/registry/lua52-sys-*/lua/src/. .
cp "$(dirname "$0")"/../../bench/sampling/{train,measure}.lua .

build="make -s lua CC=${CLANG:-clang} MYCFLAGS=\"-w -DLUA_USE_POSIX\""
echo "\$ profkit pgo --build='$build' --train='./lua train.lua' --measure='./lua measure.lua'"
"$PROFKIT" pgo --build="$build" --train='./lua train.lua' --measure='./lua measure.lua'
