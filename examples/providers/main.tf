# The kubernetes provider with static settings and a short-lived token from
# Vault. No data source is involved, so import works like plan and apply.
#
#   export KUBE_CRED_CONFIG="$PWD/kube-cred.yaml"
#   export TF_VAR_host=https://prod.example.com:6443 TF_VAR_ca_file=prod-ca.crt
#   terraform init && terraform apply

terraform {
  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = ">= 2.20"
    }
  }
}

variable "host" {
  description = "The cluster's address."
  type        = string
}

variable "ca_file" {
  description = "A file with the cluster's CA."
  type        = string
}

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = file(var.ca_file)

  exec {
    api_version = "client.authentication.k8s.io/v1"
    command     = "kube-cred"
    args        = ["get", "prod"]
  }

  # Keeps KUBE_* variables from replacing the exec block.
  token              = ""
  username           = ""
  client_certificate = ""
  config_context     = ""
  config_path        = dirname("/") == "/" ? "/dev/null" : "NUL"
}

# Stands for any value that is known only after apply.
resource "terraform_data" "release" {}

resource "kubernetes_namespace_v1" "app" {
  metadata {
    name   = "app"
    labels = { release = terraform_data.release.id }
  }
}

resource "kubernetes_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata = {
      name      = "settings"
      namespace = kubernetes_namespace_v1.app.metadata[0].name
    }
    data = { greeting = "hello" }
  }
}
