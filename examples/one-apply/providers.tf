variable "gateway_port" {
  default = 21443
}

locals {
  # No other cluster may have this path: clients file their discovery cache by it.
  host = "https://127.0.0.1:${var.gateway_port}/cluster/one-apply"

  # Naming the cluster's resource orders everything: its contents are created
  # after it and destroyed before it, with no depends_on.
  args = [
    "file", "--path", terraform_data.cluster.input,
    "--gateway-port", var.gateway_port, "--gateway-path",
    "--kubernetes-version", "1.34",
    "--crds", "crds",
    "--crds", "chart",
  ]
}

# The CA is read here, and not in a local, whose value a saved plan would fix.
provider "kubernetes" {
  host                   = local.host
  cluster_ca_certificate = try(file("~/.local/state/kube-cred/gateway-ca.crt"), null)

  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "kube-cred"
    args        = local.args
  }

  # Keeps KUBE_* variables from replacing the exec block.
  token              = ""
  username           = ""
  client_certificate = ""
  config_context     = ""
  config_path        = dirname("/") == "/" ? "/dev/null" : "NUL"
}

provider "helm" {
  kubernetes = {
    host                   = local.host
    cluster_ca_certificate = try(file("~/.local/state/kube-cred/gateway-ca.crt"), null)

    exec = {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = "kube-cred"
      args        = local.args
    }

    # Keeps KUBE_* variables from replacing the exec block.
    token              = ""
    username           = ""
    client_certificate = ""
    config_path        = ""
    config_context     = "unset KUBE_CONFIG_PATHS"
  }
}

# Fails the plan if the cluster cannot be read. The helm provider would
# take that to mean that its releases are gone.
data "helm_template" "kube_cred_guard" {
  name     = "guard"
  chart    = "${path.module}/kube-cred-guard"
  validate = true

  depends_on = [terraform_data.cluster]
}
