targets:
  prod:
    source: vault-kubernetes
    role: deployer
    namespace: default
