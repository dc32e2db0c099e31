#!/bin/sh
# Installs kube-cred and kube-credd from a release, once the archive matches its checksum.
# Usage: scripts/install.sh URL VERSION DIR [SHA256]
# URL holds the release's files. SHA256, if given, is expected in place of the one in checksums.txt.
set -eu

fail() {
	echo "install.sh: $*" >&2
	exit 1
}

[ $# -ge 3 ] || fail "give the release's URL, its version and a directory"
url=${1%/} version=${2#v} dir=$3 expected=$(echo "${4:-}" | tr -d '[:space:]' | tr A-F a-f)
case $version in '' | [!0-9]* | *[!0-9A-Za-z.-]*) fail "the version must be exact, such as 1.2.3" ;; esac
format=tar.gz suffix=
case $(uname -s) in
Linux) system=linux ;;
Darwin) system=darwin ;;
MINGW* | MSYS* | CYGWIN*) system=windows format=zip suffix=.exe ;;
*) fail "there is no release for $(uname -s), only for Linux, macOS and Windows" ;;
esac
case $(uname -s):$(uname -m) in
*:aarch64 | *:arm64 | *-ARM64:*) processor=arm64 ;; # the last is Git Bash, which is emulated there
*:x86_64 | *:amd64) processor=amd64 ;;
*) fail "there is no release for $(uname -m), only for amd64 and arm64" ;;
esac
archive=kube-cred_${version}_${system}_$processor.$format

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
download() {
	curl --fail --silent --show-error --location --retry 3 --output "$scratch/$1" --url "$url/$1" ||
		fail "cannot download $1: check that version $version is published at that URL"
}

if [ -z "$expected" ]; then
	download checksums.txt
	expected=$(tr -d '\r' <"$scratch/checksums.txt" | awk -v name="$archive" '$2 == name { print $1 }')
	[ -n "$expected" ] || fail "checksums.txt does not list $archive: check the version"
fi
download "$archive"
found=$({ sha256sum 2>/dev/null || shasum -a 256; } <"$scratch/$archive")
[ "${found%% *}" = "$expected" ] || fail "$archive has the SHA-256 ${found%% *}, and not $expected: nothing was installed"

case $format in
zip) unzip -q "$scratch/$archive" kube-cred.exe kube-credd.exe -d "$scratch" ;;
*) tar -xzf "$scratch/$archive" -C "$scratch" kube-cred kube-credd ;;
esac
mkdir -p "$dir"
mv -f "$scratch/kube-credd$suffix" "$scratch/kube-cred$suffix" "$dir"
