#!/usr/bin/env bash
# Unpacks Debian's source packages, with Debian's patches, each into FOLDER/PACKAGE. It keeps apt's state apart, so it
# needs no root and no change to the machine's list of sources.
# usage: fetch-sources.sh FOLDER PACKAGE...
set -euo pipefail
mkdir -p "$1"
folder=$(realpath "$1")
shift
missing=()
for package; do [ -d "$folder/$package" ] || missing+=("$package"); done
[ ${#missing[@]} -gt 0 ] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$work/parts"
cd "$work"
shopt -s nullglob
for list in /etc/apt/sources.list.d/{debian,ubuntu}.source[s]; do
    sed 's/^Types:.*/Types: deb-src/' "$list" >"parts/${list##*/}"
done
sed -n 's/^deb /deb-src /p' /etc/apt/sources.lis[t] /dev/null >parts/main.list
apt=(
    apt-get -qq -o Dir::State="$work" -o Dir::State::status=/dev/null -o Dir::Cache="$work"
    -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts="$work/parts" -o APT::Sandbox::User="$(id -un)"
)
"${apt[@]}" update
"${apt[@]}" source --download-only "${missing[@]}"
for package in "${missing[@]}"; do
    # apt has checked the files against the archive's signed index.
    dpkg-source -q --no-check -x "$package"_*.dsc "$package" >/dev/null
    mv "$package" "$folder"
done
