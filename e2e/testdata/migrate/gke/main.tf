variable "run" {}
variable "host" {}
variable "ca_file" {}

provider "google" {
  project                     = "acme"
  credentials                 = file("${path.module}/key.json")
  impersonate_service_account = "deployer@acme.iam.gserviceaccount.com"
}

data "google_client_config" "this" {}

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = file(var.ca_file)
  token                  = data.google_client_config.this.access_token
}

resource "kubernetes_namespace_v1" "this" {
  metadata {
    name = var.run
  }
}
