terraform {
  required_providers {
    helm = { source = "hashicorp/helm", version = "~> 2.0" }
  }
}

variable "run" {}
variable "chart" {}
variable "host" {}
variable "ca_file" {}
variable "vault_address" {}
variable "role_id" {}

provider "vault" {
  address          = var.vault_address
  skip_child_token = true
}

provider "vault" {
  alias            = "machine"
  address          = var.vault_address
  skip_child_token = true

  auth_login {
    path       = "auth/machines/login"
    parameters = { role_id = var.role_id, secret_id = file("secret-id") }
  }
}

data "vault_kv_secret_v2" "cluster" {
  mount = "secret"
  name  = "clusters/prod"
}

data "vault_kubernetes_service_account_token" "deployer" {
  provider             = vault.machine
  backend              = "kubernetes"
  role                 = "deployer"
  kubernetes_namespace = "default"
  ttl                  = "3600"
}

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = file(var.ca_file)
  token                  = data.vault_kv_secret_v2.cluster.data["sa_token"]
}

provider "helm" {
  kubernetes {
    host                   = var.host
    cluster_ca_certificate = file(var.ca_file)
    token                  = data.vault_kubernetes_service_account_token.deployer.service_account_token
  }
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
