version: 2
project_name: kube-cred

builds:
  - &program
    id: kube-cred
    main: ./cmd/kube-cred
    binary: kube-cred
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/kube-cred/kube-cred/internal/version.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: kube-credd
    main: ./cmd/kube-credd
    binary: kube-credd

archives:
  - formats: [tar.gz]
    files:
      - LICENSE
      - NOTICE
      - README.md
      - docs
      - src: internal/cli/completions/*
        dst: completions
        strip_parent: true

nfpms:
  - formats: [deb, rpm]
    maintainer: The kube-cred authors
    description: Caching Kubernetes credential plugin for Vault, EKS, GKE, AKS and OIDC
    license: Apache-2.0
    section: admin
    contents:
      - src: internal/cli/completions/kube-cred.bash
        dst: /usr/share/bash-completion/completions/kube-cred
      - src: internal/cli/completions/kube-cred.fish
        dst: /usr/share/fish/vendor_completions.d/kube-cred.fish
      - src: internal/cli/completions/kube-cred.zsh
        dst: /usr/share/zsh/vendor-completions/_kube-cred
        packager: deb
      - src: internal/cli/completions/kube-cred.zsh
        dst: /usr/share/zsh/site-functions/_kube-cred
        packager: rpm
      - src: docs/config.schema.json
        dst: /usr/share/kube-cred/config.schema.json
      - src: LICENSE
        dst: /usr/share/doc/kube-cred/copyright
      - src: NOTICE
        dst: /usr/share/doc/kube-cred/NOTICE

checksum:
  name_template: checksums.txt

release:
  draft: true
