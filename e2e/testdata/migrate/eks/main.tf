variable "run" {}
variable "chart" {}

variable "role_arn" {
  default = null
}

variable "session_name" {
  default = null
}

variable "enabled" {
  default = true
}

provider "aws" {
  region  = "eu-west-1"
  profile = "ci"

  assume_role {
    role_arn     = var.role_arn
    session_name = var.session_name
    external_id  = "platform"
  }
}

data "aws_eks_cluster" "this" {
  name = "demo"
}

data "aws_eks_cluster_auth" "this" {
  count = var.enabled ? 1 : 0
  name  = data.aws_eks_cluster.this.name
}

locals {
  cluster = {
    host  = data.aws_eks_cluster.this.endpoint
    ca    = base64decode(data.aws_eks_cluster.this.certificate_authority[0].data)
    token = one(data.aws_eks_cluster_auth.this[*].token)
  }
}

provider "kubernetes" {
  host                   = local.cluster.host
  cluster_ca_certificate = local.cluster.ca
  token                  = data.aws_eks_cluster_auth.this[0].token
}

provider "helm" {
  kubernetes = {
    host                   = local.cluster.host
    cluster_ca_certificate = local.cluster.ca
    token                  = local.cluster.token
  }
}

provider "kubectl" {
  host                   = local.cluster.host
  cluster_ca_certificate = local.cluster.ca
  token                  = local.cluster.token
  load_config_file       = false
}

resource "kubernetes_namespace_v1" "this" {
  metadata {
    name = var.run
  }
}

resource "helm_release" "this" {
  name      = "hello"
  namespace = kubernetes_namespace_v1.this.id
  chart     = var.chart
}

resource "kubectl_manifest" "this" {
  yaml_body = yamlencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "by-kubectl", namespace = kubernetes_namespace_v1.this.id } })
}
