#!/bin/sh
# Installs pinned sets of programs from conda-forge, each into .tools/SET.
# Usage: scripts/tools.sh SET...     Exit 3 means that no installer was found.
set -eu

tools=${KUBE_CRED_TOOLS:-$(cd "$(dirname "$0")/.." && pwd)/.tools}

packages() {
	case $1 in
	main) echo kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd vault=2.0.1 \
		terraform=1.15.5 opentofu=1.11.5 terragrunt kubernetes-helm \
		terraform-provider-kubernetes=3.1.0 terraform-provider-helm=3.1.2 terraform-provider-local ;;
	legacy) echo terraform=1.5.7 terraform-provider-kubernetes=2.20.0 ;;
	aws) echo awscli=2.36.47 ;;
	providers) echo terraform-provider-aws=6.46.0 terraform-provider-google=7.33.0 \
		terraform-provider-vault=5.9.0 terraform-provider-kubectl=2.1.3 terraform-provider-helm=2.17.0 ;;
	lint) echo golangci-lint=2.12.2 ;;
	azure) echo kubelogin=0.2.16 terraform-provider-azurerm=4.74.0 ;;
	shells) echo zsh fish ;;
	monitoring) echo prometheus=2.34 ;;
	release) echo goreleaser=2.11.2 syft=1.44.0 gnupg=2.5.18 ;;
	kubernetes-1.*) echo "kubernetes-server=${1#kubernetes-}" ;;
	*) echo "tools.sh: no set named $1" >&2; return 2 ;;
	esac
}

for set in "$@"; do
	wanted=$(packages "$set")
	[ "$(cat "$tools/$set/.pinned" 2>/dev/null)" = "$wanted" ] && continue
	installer=$(command -v micromamba || command -v mamba || command -v conda) || {
		echo "tools.sh: cannot install $wanted: none of micromamba, mamba and conda is on PATH" >&2
		exit 3
	}
	echo "installing $wanted"
	rm -rf "${tools:?}/$set"
	mkdir -p "$tools/home"
	# A HOME of its own keeps the installer from registering the prefix in the user's.
	# shellcheck disable=SC2086 # one word a package
	HOME=$tools/home MAMBA_ROOT_PREFIX=$tools/home CONDA_PKGS_DIRS=${CONDA_PKGS_DIRS:-$tools/packages} \
		"$installer" create --yes --quiet --prefix "$tools/$set" --override-channels --channel conda-forge $wanted
	echo "$wanted" >"$tools/$set/.pinned"
done
