# Keeps a unit's state in a cluster whose token is in Vault.
#
#   export KUBE_CRED_CONFIG="$PWD/kube-cred.yaml"
#   kube-cred kubeconfig state -o kubeconfig.yaml
#   terragrunt apply

remote_state {
  backend = "kubernetes"

  generate = {
    path      = "backend.tf"
    if_exists = "overwrite_terragrunt"
  }

  config = {
    # Absolute, because Terragrunt runs Terraform in a cache directory.
    config_path    = "${get_terragrunt_dir()}/kubeconfig.yaml"
    config_context = "state"
    namespace      = "default"
    secret_suffix  = "example"
  }
}
