# For .gitlab-ci.yml. The job logs in to Vault with its own ID token, and a
# personal daemon shares that login among its commands. See docs/guides/sidecar.md.
#
# Give the backend and each provider `config_context = "prod-gitlab"`,
# so that the module fails under any other target.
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
    # A release's archive, and its hash from checksums.txt: see docs/install.md.
    ARCHIVE_URL: https://github.com/YOUR-ORG/kube-cred/releases/download/v1.0.0/kube-cred_1.0.0_linux_amd64.tar.gz
    ARCHIVE_SHA256: YOUR-CHECKSUM
  before_script:
    - programs=$(mktemp -d)
    - wget -q -O "$programs/archive" "$ARCHIVE_URL"
    - echo "$ARCHIVE_SHA256  $programs/archive" | sha256sum -c
    - tar -xzf "$programs/archive" -C "$programs" kube-cred kube-credd
    - export PATH="$programs:$PATH"
  script:
    - kube-cred run prod-gitlab -- terraform init -input=false
    - kube-cred run prod-gitlab -- terraform apply -input=false -auto-approve
