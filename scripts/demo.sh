#!/usr/bin/env bash
# Shows kube-cred at work, on loopback and in a scratch directory. `make demo` runs it.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${KUBE_CRED_TOOLS:-$root/.tools}
[[ $tools == /* ]] || tools=$PWD/$tools
export KUBE_CRED_TOOLS=$tools
scratch=$(mktemp -d /tmp/kube-cred-demo.XXXXXX) # short, to fit a socket's path
servers=()
port=$((12000 + RANDOM % 20000)) # the first of nine; Vault takes two
TIMEFORMAT='  took %3R s'

# All that any program here sees of an environment.
environment=(
	"HOME=$scratch" "TMPDIR=$scratch" "XDG_RUNTIME_DIR=$scratch" "KUBE_CRED_GATEWAY_DIR=$scratch/kube-cred" "PATH=$root/bin:$tools/main/bin:/usr/bin:/bin"
	AWS_EC2_METADATA_DISABLED=true CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0 TF_CLI_ARGS=-no-color
	"TF_CLI_CONFIG_FILE=$scratch/terraformrc"
)
isolated() { env -i "${environment[@]}" "$@"; }

finish() {
	trap '' INT TERM HUP PIPE
	set +e
	[[ -x $scratch/one-apply/cluster ]] && (cd "$scratch/one-apply" && isolated ./cluster down)
	isolated kube-cred gateway stop 2>/dev/null
	isolated kube-cred daemon stop 2>/dev/null
	for pid in ${servers[@]+"${servers[@]}"}; do
		kill -KILL "$pid" # they hold nothing worth saving
		wait "$pid"
	done 2>/dev/null
	cd / && rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP PIPE

act() { if [[ -t 1 ]]; then printf '\n\033[1m%s\033[0m\n' "$*"; else printf '\n%s\n' "$*"; fi; }

# show PATTERN COMMAND… prints a command and the lines of its output that match.
show() {
	echo "\$ ${*:2}"
	isolated "${@:2}" >"$scratch/output" 2>&1 || { tail -n 30 "$scratch/output" >&2; exit 1; }
	awk -v pattern="$1" '$0 ~ pattern { print "  " $0 }' "$scratch/output"
}

# serve READY COMMAND… starts a server, and waits for READY to show in its log.
serve() {
	local log=$scratch/$2.log
	env -i "${environment[@]}" "${@:2}" >"$log" 2>&1 &
	servers+=($!)
	await "$2" grep -qs "$1" "$log"
}

await() {
	local deadline=$((SECONDS + 120))
	until isolated "${@:2}" >/dev/null 2>&1; do
		if ! kill -0 "$!" 2>/dev/null || ((SECONDS > deadline)); then
			echo "$1 did not start. If its port was taken, run this again." >&2
			tail -n 5 "$scratch/$1.log" >&2
			exit 1
		fi
		sleep 0.1
	done
}

eks_token() {
	act "An EKS token from example keys, with no AWS CLI and no network"
	environment+=(AWS_ACCESS_KEY_ID=AKIDEXAMPLE AWS_SECRET_ACCESS_KEY=example AWS_REGION=eu-west-1)
	echo '$ kube-cred eks get-token --cluster-name demo'
	echo "Cold, which starts the daemon:"
	{ time isolated kube-cred eks get-token --cluster-name demo >cold.json; } 2>&1
	echo "Cached:"
	{ time isolated kube-cred eks get-token --cluster-name demo >cached.json; } 2>&1
	cmp cold.json cached.json
	sed -E 's/("token":"[^"]{16})[^"]*/\1.../; s/^/  /' cached.json
	show . kube-cred status
}

start_cluster() {
	local etcd=http://127.0.0.1:$port peer=http://127.0.0.1:$((port + 1))
	server=https://127.0.0.1:$((port + 2)) vault=127.0.0.1:$((port + 3)) ca=$scratch/certs/apiserver.crt
	isolated openssl genrsa -out sa.key 2048 2>/dev/null
	printf %s "$(isolated openssl rand -hex 16)" >admin-token
	echo "$(<admin-token),admin,1,system:masters" >tokens.csv
	cat >admin.yaml <<-END
		apiVersion: v1
		kind: Config
		current-context: admin
		contexts: [{name: admin, context: {cluster: demo, user: admin}}]
		clusters: [{name: demo, cluster: {server: "$server", certificate-authority: "$ca"}}]
		users: [{name: admin, user: {token: "$(<admin-token)"}}]
	END
	serve 'ready to serve client requests' etcd --data-dir etcd --unsafe-no-fsync \
		--listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
	serve 'Serving securely' kube-apiserver --etcd-servers "$etcd" --cert-dir certs --secure-port $((port + 2)) \
		--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
		--token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24 \
		--service-account-issuer https://kubernetes.default.svc \
		--service-account-key-file sa.key --service-account-signing-key-file sa.key
	await kube-apiserver kubectl --kubeconfig admin.yaml get --raw /readyz
	await kube-apiserver kubectl --kubeconfig admin.yaml create serviceaccount deployer
	isolated kubectl --kubeconfig admin.yaml create clusterrolebinding deployer --clusterrole cluster-admin --serviceaccount default:deployer
}

start_vault() {
	local token
	token=$(isolated openssl rand -hex 16)
	environment+=("VAULT_ADDR=http://$vault" "VAULT_TOKEN=$token" "VAULT_DEV_ROOT_TOKEN_ID=$token")
	serve 'Development mode should NOT' vault server -dev -dev-no-store-token -dev-listen-address "$vault"
	isolated vault secrets enable kubernetes
	isolated vault write kubernetes/config "kubernetes_host=$server" "kubernetes_ca_cert=@$ca" service_account_jwt=@admin-token disable_local_ca_jwt=true
	isolated vault write kubernetes/roles/deployer allowed_kubernetes_namespaces=default service_account_name=deployer token_default_ttl=10m
}

terraform_through_vault() {
	act "Starting etcd, kube-apiserver and Vault"
	start_cluster >/dev/null
	start_vault >/dev/null
	isolated kube-cred forget --all >/dev/null 2>&1

	act "Terraform's backend and provider on one short-lived token from Vault"
	mkdir terraform && cd terraform
	cp "$root"/examples/providers/{main.tf,kube-cred.yaml} .
	printf '    server: %s\n    certificate-authority: %s\n' "$server" "$ca" >>kube-cred.yaml
	printf 'terraform {\n  backend "kubernetes" {\n    config_path   = "kubeconfig.yaml"\n    secret_suffix = "demo"\n  }\n}\n' >backend.tf
	environment+=("KUBE_CRED_CONFIG=$PWD/kube-cred.yaml" "TF_VAR_host=$server" "TF_VAR_ca_file=$ca")
	show . cat kube-cred.yaml
	show . kube-cred kubeconfig prod -o kubeconfig.yaml
	show '^Terraform has been' terraform init
	show '^Plan:' terraform plan -out saved.plan
	show 'complete' terraform apply saved.plan
	show '^Removed' terraform state rm kubernetes_namespace_v1.app
	show '^Import successful' terraform import kubernetes_namespace_v1.app app
	show . kube-cred status

	act "Where is the token?"
	isolated kube-cred get prod --token-only >../token
	isolated terraform show -json saved.plan >../plan
	isolated terraform state pull >../state
	for file in ../plan ../state kubeconfig.yaml; do
		if [[ ! -s $file ]] || grep -qFf ../token "$file"; then
			echo "  ${file#../} is empty or holds the token" >&2
			exit 1
		fi
		echo "  ${file#../}: not there"
	done
	cd ..
}

migration() {
	act "Migrating a module that takes its token from a data source"
	mkdir old && cd old
	cat >main.tf <<-'END'
		provider "vault" {}

		data "vault_kubernetes_service_account_token" "deployer" {
		  backend              = "kubernetes"
		  role                 = "deployer"
		  kubernetes_namespace = "default"
		}

		variable "host" {}
		variable "ca_file" {}

		provider "kubernetes" {
		  host                   = var.host
		  cluster_ca_certificate = file(var.ca_file)
		  token                  = data.vault_kubernetes_service_account_token.deployer.service_account_token
		}

		resource "kubernetes_config_map_v1" "migrated" {
		  metadata {
		    name = "migrated"
		  }
		}
	END
	show . kube-cred migrate
	isolated sed -i.bak '/^provider "vault"/d' main.tf # nothing uses it now
	show '^Terraform has been' terraform init
	show '^Apply complete' terraform apply -auto-approve
	cd ..
}

one_apply() {
	act "A cluster and its contents in one plain terraform apply"
	cp -R "$root/examples/one-apply" . && cd one-apply
	environment+=("TF_VAR_gateway_port=$((port + 8))" "CLUSTER_PORT=$((port + 5))" "CLUSTER_ETCD_PORT=$((port + 6))" "CLUSTER_PEER_PORT=$((port + 7))")
	show '^  args|^    "' cat providers.tf
	show . kube-cred gateway init
	show '^Terraform has been' terraform init
	show '^Plan:|Creation complete|^Apply complete' terraform apply -auto-approve
	show . kube-cred run file --path .cluster/k3s.yaml -- kubectl get -n shop deployments,widgets,backups
	show '^Destroy complete' terraform destroy -auto-approve
}

cd "$scratch"
eks_token

status=0
"$root/scripts/tools.sh" main 2>install.log || status=$?
if ((status == 3)); then
	act "Left out: Terraform through Vault on a real kube-apiserver, and the gateway"
	echo "Those install their programs from conda-forge. Put micromamba, mamba or conda"
	echo "on PATH, and run \`make demo\` again."
	exit 0
elif ((status != 0)); then
	cat install.log >&2
	exit "$status"
fi
printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$tools/main/plugins" >terraformrc
if ! isolated openssl version >/dev/null 2>&1; then
	act "Left out: Terraform through Vault, and the gateway. Install openssl for those."
	exit 0
fi
terraform_through_vault
migration
one_apply
act "Done. Stopping the servers and removing $scratch"
