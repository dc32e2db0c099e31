# The provider's settings are static, so they are known during `terraform import`
# and no token enters the plan or the state:
#
#   terraform import kubernetes_namespace_v1.app app

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "cluster_name" { type = string }
variable "region" { type = string }
variable "role_arn" { type = string }

# `kube-cred kubeconfig eks --cluster-name NAME --region REGION` shows both.
variable "host" { type = string }
variable "certificate_authority_data" { type = string }

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = base64decode(var.certificate_authority_data)

  exec {
    api_version = "client.authentication.k8s.io/v1"
    command     = "kube-cred"
    args        = ["eks", "--cluster-name", var.cluster_name, "--region", var.region, "--role-arn", var.role_arn]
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
