# Every kind of key that the config file has.
x-vault: &vault
  vault-addr: http://vault.example:8200
targets:
  issued:
    <<: *vault
    source: vault-kubernetes
    auth: jwt
    auth-role: ci
    jwt-env: CI_JWT
    role: deployer
    namespace: default
    server: https://issued.example.com:6443
    certificate-authority: ca.crt
    allow-uids: [1000, 1001]
  stored:
    <<: *vault
    source: vault-kv
    path: secret/clusters/prod
    refresh: 600000h
  certificate:
    <<: *vault
    source: vault-pki
    role: operators
    common-name: deployer
    ttl: 1h
  identity:
    <<: *vault
    source: vault-oidc
    role: kubernetes
  amazon:
    source: eks
    cluster-name: prod
    region: eu-west-1
    server: https://amazon.example.com
    certificate-authority: ca.crt
    kubernetes-version: 1.34
    crds: [crds]
  google:
    source: gke
    credentials: terraform
  local:
    source: file
    path: k3s.yaml
    watch: [marker]
  plugin:
    source: exec
    command: [kubelogin, get-token]
    ignore-env: [BUILD_*]
