# The helm provider asks for the same target, and so gets the same token.
# This is the syntax of its version 3.

provider "helm" {
  kubernetes = {
    host                   = var.host
    cluster_ca_certificate = file(var.ca_file)

    exec = {
      api_version = "client.authentication.k8s.io/v1"
      command     = "kube-cred"
      args        = ["get", "prod"]
    }
  }
}

resource "helm_release" "hello" {
  name      = "hello"
  chart     = "${path.module}/chart"
  namespace = kubernetes_namespace_v1.app.metadata[0].name
}
