targets:
  demo:
    source: file
    path: .cluster/k3s.yaml # ./cluster up writes it
    kubernetes-version: "1.34"
    crds: [crds, chart/crds]
