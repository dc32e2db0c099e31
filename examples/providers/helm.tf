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

    # Keeps KUBE_* variables from replacing the exec block.
    token              = ""
    username           = ""
    client_certificate = ""
    config_path        = ""

    # Keeps KUBE_* variables from replacing the exec block.
    config_context = "unset KUBE_CONFIG_PATHS"
  }
}

# Fails the plan if the cluster cannot be read. The helm provider would
# take that to mean that its releases are gone.
data "helm_template" "kube_cred_guard" {
  name     = "guard"
  chart    = "${path.module}/kube-cred-guard"
  validate = true

  # Waits for a cluster that is yet to be created.
  description = var.host
}

resource "helm_release" "hello" {
  name      = "hello"
  chart     = "${path.module}/chart"
  namespace = kubernetes_namespace_v1.app.metadata[0].name
}
