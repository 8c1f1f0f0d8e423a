#!/usr/bin/env bash
# Unpacks another architecture's Debian packages, and all that they need, into a folder. It keeps apt's state apart, so
# it needs no root and the machine does not become a multiarch one.
# usage: make-sysroot.sh ARCHITECTURE FOLDER PACKAGE...
set -euo pipefail
architecture=$1 sysroot=$2
shift 2
[ "$(cat "$sysroot/packages" 2>/dev/null)" != "$*" ] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial
touch "$work/status"
apt=(
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
    -o Dir::State="$work" -o Dir::State::status="$work/status" -o Dir::Cache="$work"
    -o APT::Sandbox::User="$(id -un)"
)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends "$@"

mkdir -p "$sysroot"
for package in "$work"/archives/*.deb; do dpkg-deb -x "$package" "$sysroot"; done
# An absolute link would lead out of the folder. Where /lib is merged into /usr, no package here holds that link.
find "$sysroot" -lname '/*' | while read -r link; do ln -sfnr "$sysroot$(readlink "$link")" "$link"; done
[ -e "$sysroot/lib" ] || ln -s usr/lib "$sysroot/lib"
echo "$*" >"$sysroot/packages"
