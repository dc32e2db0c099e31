# The provider's settings are static, so they are known during `terraform import`
# and no token enters the plan or the state:
#
#   terraform import kubernetes_namespace_v1.app app

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

# `kube-cred kubeconfig gke --project P --location L --cluster NAME` shows both.
variable "host" { type = string }
variable "certificate_authority_data" { type = string }

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = base64decode(var.certificate_authority_data)

  exec {
    api_version = "client.authentication.k8s.io/v1"
    command     = "kube-cred"
    # The identity that the google provider finds, and not gcloud's.
    args = ["gke", "--credentials", "terraform"]
  }

  # Keeps KUBE_* variables from replacing the exec block.
  token              = ""
  username           = ""
  client_certificate = ""
  config_context     = ""
  config_path        = dirname("/") == "/" ? "/dev/null" : "NUL"
}

resource "kubernetes_namespace_v1" "app" {
  metadata {
    name = "app"
  }
}
