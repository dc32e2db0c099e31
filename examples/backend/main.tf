# Keeps Terraform's state in a cluster whose token is in Vault.
#
#   export KUBE_CRED_CONFIG="$PWD/kube-cred.yaml"
#   kube-cred kubeconfig state -o kubeconfig.yaml
#   terraform init && terraform apply
#
# kubeconfig.yaml holds no secret, so it can be made once and committed.

terraform {
  # The backend's own exec block does not work, so the kubeconfig supplies one.
  backend "kubernetes" {
    config_path    = "kubeconfig.yaml"
    config_context = "state"
    namespace      = "default"
    secret_suffix  = "example"
  }
}

resource "terraform_data" "greeting" {
  input = "hello from the kubernetes backend"
}

output "greeting" {
  value = terraform_data.greeting.output
}
