# One apply creates a cluster and fills it, custom resources included.
#
#   export KUBE_CRED_CONFIG="$PWD/kube-cred.yaml"
#   terraform init
#   kube-cred run demo --gateway -- terraform apply
#   kube-cred run demo --gateway -- terraform destroy

terraform {
  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = ">= 2.20"
    }
  }
}

provider "kubernetes" {}

# Stands for aws_eks_cluster, google_container_cluster or a k3s module.
resource "terraform_data" "cluster" {
  provisioner "local-exec" {
    command = "./cluster up"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "./cluster down"
  }
}

# All that lives in the cluster must depend on it, directly or not.
resource "kubernetes_namespace_v1" "shop" {
  metadata {
    name = "shop"
  }

  depends_on = [terraform_data.cluster]
}

resource "kubernetes_manifest" "web" {
  manifest = {
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = { name = "web", namespace = kubernetes_namespace_v1.shop.metadata[0].name }
    spec = {
      replicas = 2
      selector = { matchLabels = { app = "web" } }
      template = {
        metadata = { labels = { app = "web" } }
        spec     = { containers = [{ name = "web", image = "nginx:1.29" }] }
      }
    }
  }
}

# kube-cred.yaml declares the same file, so the Widget can be planned first.
resource "kubernetes_manifest" "widget_crd" {
  manifest = yamldecode(file("${path.module}/crds/widgets.yaml"))

  depends_on = [terraform_data.cluster]
}

resource "kubernetes_manifest" "widget" {
  manifest = {
    apiVersion = "example.com/v1"
    kind       = "Widget"
    metadata   = { name = "first", namespace = kubernetes_namespace_v1.shop.metadata[0].name }
    spec       = { size = 3 }
  }

  depends_on = [kubernetes_manifest.widget_crd]
}
