# The KV secret has the cluster's address, its CA and a service account token.
targets:
  state:
    source: vault-kv
    path: secret/clusters/state
    server-field: HOST
    ca-field: CLUSTER_CA_CERTIFICATE
    token-field: k8s_sa_token
