provider "helm" {}

resource "helm_release" "backups" {
  name      = "backups"
  chart     = "${path.module}/chart"
  namespace = kubernetes_namespace_v1.shop.metadata[0].name

  # Takes the release back if the provider has ever dropped it from the state.
  upgrade_install = true
}

# The chart installs this kind's CRD.
resource "kubernetes_manifest" "nightly" {
  manifest = {
    apiVersion = "backups.example.com/v1"
    kind       = "Backup"
    metadata   = { name = "nightly", namespace = helm_release.backups.namespace }
    spec       = { schedule = "0 3 * * *" }
  }
}
