# For .github/workflows. The job logs in to Vault with its own OIDC token, and a
# personal daemon shares that login among its steps. See docs/guides/sidecar.md.
#
# Give the backend and each provider `config_context = "prod-github"`,
# so that the module fails under any other target.
name: Terraform
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
jobs:
  apply:
    runs-on: ubuntu-latest
    env:
      VAULT_ADDR: https://vault.example.com:8200
      KUBE_CRED_CONFIG: kube-cred.yaml # ci-targets.yaml shows what it holds
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # Your copy of the repository, with a release: see docs/install.md.
      - uses: YOUR-ORG/kube-cred@v1.0.0
        with:
          version: 1.0.0
      - name: Apply
        run: |
          kube-cred run prod-github -- terraform init -input=false
          kube-cred run prod-github -- terraform apply -input=false -auto-approve
