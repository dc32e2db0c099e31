# For .gitlab-ci.yml. The job logs in to Vault with its own ID token, and a
# personal daemon shares that login among its commands. See docs/sidecar.md.
#
# Give the backend and each provider `config_context = "prod-gitlab"`,
# so that the module fails under any other target.
stages: [build, deploy]

kube-cred:
  stage: build
  image: golang:1.26
  script:
    - git clone --depth 1 https://git.example.com/YOUR-GROUP/kube-cred.git /tmp/kube-cred
    - cd /tmp/kube-cred
    - CGO_ENABLED=0 GOBIN="$CI_PROJECT_DIR/.kube-cred" go install ./cmd/...
  artifacts:
    paths: [.kube-cred]
    expire_in: 1 day

apply:
  stage: deploy
  image:
    name: hashicorp/terraform:1.15.5
    entrypoint: [""]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  id_tokens:
    VAULT_ID_TOKEN:
      aud: vault
  variables:
    VAULT_ADDR: https://vault.example.com:8200
    KUBE_CRED_CONFIG: kube-cred.yaml # ci-targets.yaml shows what it holds
  script:
    - export PATH="$PWD/.kube-cred:$PATH"
    - kube-cred run prod-gitlab -- terraform init -input=false
    - kube-cred run prod-gitlab -- terraform apply -input=false -auto-approve
