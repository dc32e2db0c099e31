# An empty chart, which a helm_template renders to check that the cluster can be read.
apiVersion: v2
name: kube-cred-guard
version: 1.0.0
