# One apply creates a cluster and fills it, custom resources included.
#
#   kube-cred gateway init   # once on each machine
#   terraform init
#   terraform apply
#   terraform destroy

terraform {
  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = ">= 2.20"
    }
  }
}

# Stands for aws_eks_cluster, google_container_cluster or a k3s module.
resource "terraform_data" "cluster" {
  input = ".cluster/k3s.yaml" # ./cluster up writes it

  provisioner "local-exec" {
    command = "./cluster up"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "./cluster down"
  }
}

resource "kubernetes_namespace_v1" "shop" {
  metadata {
    name = "shop"
  }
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

# providers.tf declares the same file, so the Widget can be planned first.
resource "kubernetes_manifest" "widget_crd" {
  manifest = yamldecode(file("${path.module}/crds/widgets.yaml"))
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
