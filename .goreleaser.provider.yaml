# The Terraform provider. The registries want a repository and a file of checksums
# that hold nothing else, so it is a release of its own. scripts/dist.sh runs both.
version: 2
project_name: terraform-provider-kubecred
dist: dist/provider

builds:
  - &program
    id: provider
    main: ./cmd/terraform-provider-kubecred
    binary: "{{ .ProjectName }}_v{{ .Version }}"
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/kube-cred/kube-cred/internal/version.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: kube-cred
    main: ./cmd/kube-cred
    binary: kube-cred
  - <<: *program
    id: kube-credd
    main: ./cmd/kube-credd
    binary: kube-credd

archives:
  - formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, NOTICE]

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  extra_files: &manifest
    - glob: cmd/terraform-provider-kubecred/manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

signs:
  - artifacts: checksum
    args: [--batch, --local-user, "{{ .Env.GPG_FINGERPRINT }}", --output, "${signature}", --detach-sign, "${artifact}"]

snapshot:
  version_template: "{{ .Env.VERSION }}"

changelog:
  disable: true

release:
  github:
    owner: '{{ envOrDefault "GITHUB_REPOSITORY_OWNER" "kube-cred" }}'
    name: terraform-provider-kubecred
  prerelease: auto
  extra_files: *manifest
