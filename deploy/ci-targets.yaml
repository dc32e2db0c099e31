# The kube-cred.yaml of github-actions.yml and gitlab-ci.yml. It holds no secret.
targets:
  prod-github:
    source: vault-kubernetes
    role: deployer
    namespace: default
    auth: jwt
    auth-role: ci
    jwt-github: vault
    server: https://prod.example.com:6443
    certificate-authority: prod-ca.crt
  prod-gitlab:
    source: vault-kubernetes
    role: deployer
    namespace: default
    auth: jwt
    auth-role: ci
    jwt-env: VAULT_ID_TOKEN
    server: https://prod.example.com:6443
    certificate-authority: prod-ca.crt
