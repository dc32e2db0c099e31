#!/bin/sh
# Makes a release in dist/. Usage: scripts/dist.sh build | publish
# SIGNING_KEY is an armored private key with no passphrase. Without it, a build is
# signed with a key made for it alone.
set -eu
cd "$(dirname "$0")/.."

fail() {
	echo "dist.sh: $*" >&2
	exit 1
}

# No program but gpg gets the key.
key=${SIGNING_KEY:-}
unset SIGNING_KEY

flags=--clean skip=
case ${1:-} in
build)
	# Terraform picks no prerelease by itself, so an untagged commit gets a plain number.
	VERSION=${VERSION:-$(git describe --tags --exact-match --match 'v*' 2>/dev/null || echo "0.0.$(git rev-list --count HEAD)")}
	export VERSION="${VERSION#v}"
	echo "$VERSION" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?' || fail "VERSION is $VERSION: write it like 1.2.3"
	flags="$flags --snapshot"
	docker info >/dev/null 2>&1 || skip=--skip=docker
	;;
publish) [ -n "$key" ] || fail "SIGNING_KEY is not set: see CONTRIBUTING.md" ;;
*) fail "say build or publish" ;;
esac

scripts/tools.sh release
PATH=${KUBE_CRED_TOOLS:-$PWD/.tools}/release/bin:$PATH

GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
trap 'exit 1' HUP INT TERM
if [ -n "$key" ]; then
	printf '%s\n' "$key" | gpg --quiet --batch --import || fail "SIGNING_KEY is not an armored key: export it with gpg --armor --export-secret-keys"
else
	gpg --quiet --batch --passphrase '' --quick-generate-key 'kube-cred unpublished build' rsa3072 sign never
fi
GPG_FINGERPRINT=$(gpg --quiet --with-colons --list-secret-keys | awk -F: '$1 == "fpr" { print $10; exit }')
[ -n "$GPG_FINGERPRINT" ] || fail "SIGNING_KEY holds no private key: export it with gpg --armor --export-secret-keys"
export GPG_FINGERPRINT

# shellcheck disable=SC2086 # one word a flag
goreleaser release $flags $skip
# shellcheck disable=SC2086
goreleaser release $flags --config .goreleaser.provider.yaml

gpg --armor --export "$GPG_FINGERPRINT" | tee dist/provider/signing-key.asc >dist/signing-key.asc
for sums in dist/provider/*_SHA256SUMS; do # GoReleaser gives the manifest its name only as it uploads
	cp cmd/terraform-provider-kubecred/manifest.json "${sums%SHA256SUMS}manifest.json"
done
scripts/mirror.sh dist/provider dist/mirror
[ -z "$skip" ] || echo '*** SKIPPED the image: no Docker engine answers ***'
