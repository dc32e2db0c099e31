# Written by three cloud tools, and by hand.
apiVersion: v1
kind: Config
current-context: cli
clusters:
- name: shared
  cluster:
    server: https://kube.example.com
contexts:
- name: cli
  context: {cluster: shared, user: cli, namespace: team}
- name: authenticator
  context: {cluster: shared, user: authenticator}
- name: google
  context: {cluster: shared, user: google}
- name: admin
  context: {cluster: shared, user: admin}
users:
- name: cli
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kube-cred
      args: [--region, eu-west-1, eks, get-token, --cluster-name, prod, --output, json]
- name: authenticator
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kube-cred
      args:
      - eks
      - --cluster-name
      - prod
      - --region
      - eu-west-1
- name: google
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kube-cred
      installHint: kube-cred and kube-credd must be on PATH.
      provideClusterInfo: true
      args:
      - gke
      - --credentials
      - gcloud
- name: admin
  user:
    token: example-admin-token
