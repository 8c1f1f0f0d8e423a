#!/usr/bin/env bash
# Runs the parts of the demo, each in a scratch directory.
# usage: run.sh [PART...]        CLANG names the compiler
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
export PROFKIT=$here/../../build/profkit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

[ $# -gt 0 ] || set -- coverage merging killed sampling pgo
for part; do
    printf '\n===== %s =====\n\n' "$part"
    mkdir "$work/$part"
    (cd "$work/$part" && "$here/$part.sh")
done
