#!/bin/sh
# Captures the gateway's built-in schemas again, each from a real kube-apiserver
# with default settings.
# Usage: scripts/snapshots.sh [1.MINOR...]
# For a new version, also raise newestMinor in internal/gateway/schema/builtin.go.
set -eu

cd "$(dirname "$0")/.."
tools=${KUBE_CRED_TOOLS:-$PWD/.tools}
[ $# -gt 0 ] || set -- 1.32 1.33 1.34

scratch=$(mktemp -d)
export CLUSTER_DIR="$scratch/cluster" KUBE_CRED_NO_DAEMON=1
trap 'examples/one-apply/cluster down; rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM
go build -o "$scratch" ./cmd/...
scripts/tools.sh main

for version in "$@"; do
	set=main
	if ! "$tools/main/bin/kube-apiserver" --version | grep -qF "v$version."; then
		set=kubernetes-$version
		scripts/tools.sh "$set"
	fi
	PATH=$tools/$set/bin:$tools/main/bin:$PATH examples/one-apply/cluster up
	"$scratch/kube-cred" schema file --path "$CLUSTER_DIR/k3s.yaml" -o "$scratch/$version.json"
	gzip -9 -n <"$scratch/$version.json" >"internal/gateway/schema/snapshots/$version.json.gz"
	examples/one-apply/cluster down
done
