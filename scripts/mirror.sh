#!/bin/sh
# Adds a release of the provider to a directory that Terraform and OpenTofu can use as
# a filesystem mirror, or over HTTPS as a network mirror. Earlier versions stay.
# Usage: scripts/mirror.sh RELEASE MIRROR     RELEASE holds the zips and their SHA256SUMS.
set -eu

fail() {
	echo "mirror.sh: $*" >&2
	exit 1
}

[ $# = 2 ] || fail "give the release's directory and the mirror's"
release=$1 mirror=$2 name=terraform-provider-kubecred
set -- "$release/$name"_*_SHA256SUMS
if [ $# != 1 ] || [ ! -f "$1" ]; then fail "$release must hold one ${name}_VERSION_SHA256SUMS"; fi
sums=$1 version=${1%_SHA256SUMS}
version=${version##*_}

archives=
while read -r sum zip; do
	case $zip in *.zip) ;; *) continue ;; esac
	[ -f "$release/$zip" ] || continue # a team may want only some platforms
	found=$({ sha256sum 2>/dev/null || shasum -a 256; } <"$release/$zip")
	[ "${found%% *}" = "$sum" ] || fail "$zip does not match its checksum: download it again"
	platform=${zip#"${name}_${version}_"}
	archives="$archives${archives:+,}\"${platform%.zip}\":{\"url\":\"$zip\",\"hashes\":[\"zh:$sum\"]}"
done <"$sums"
[ -n "$archives" ] || fail "$release holds none of the zips that $sums lists"

for registry in registry.terraform.io registry.opentofu.org; do
	dir=$mirror/$registry/kube-cred/kubecred
	mkdir -p "$dir"
	cp "$release/${name}_${version}"_*.zip "$dir"
	echo "{\"archives\":{$archives}}" >"$dir/$version.json"
	versions=
	for file in "$dir"/[0-9]*.json; do
		versions="$versions${versions:+,}\"$(basename "$file" .json)\":{}"
	done
	echo "{\"versions\":{$versions}}" >"$dir/index.json"
done
