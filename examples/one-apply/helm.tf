resource "helm_release" "backups" {
  name      = "backups"
  chart     = "${path.module}/chart"
  namespace = kubernetes_namespace_v1.shop.metadata[0].name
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
