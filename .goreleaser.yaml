# The two programs. scripts/dist.sh runs this and .goreleaser.provider.yaml.
version: 2
project_name: kube-cred

env:
  - OWNER={{ envOrDefault "GITHUB_REPOSITORY_OWNER" "kube-cred" }}
  - IMAGE=ghcr.io/{{ envOrDefault "GITHUB_REPOSITORY_OWNER" "kube-cred" | tolower }}/kube-cred

builds:
  - &program
    id: kube-cred
    main: ./cmd/kube-cred
    binary: kube-cred
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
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
    format_overrides:
      - goos: windows
        formats: [zip]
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
    description: &description Caching Kubernetes credential plugin for Vault, EKS, GKE, AKS and OIDC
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

homebrew_casks:
  - repository:
      owner: "{{ .Env.OWNER }}"
      name: homebrew-tap
    homepage: https://github.com/{{ .Env.OWNER }}/kube-cred
    description: *description
    url: # which by default names the latest tag, even in a build of another version
      template: &download https://github.com/{{ .Env.OWNER }}/kube-cred/releases/download/v{{ .Version }}/{{ .ArtifactName }}
    skip_upload: auto
    binary: kube-cred
    custom_block: binary "kube-credd"
    completions:
      bash: completions/kube-cred.bash
      fish: completions/kube-cred.fish
      zsh: completions/kube-cred.zsh
    hooks:
      post:
        # The programs are not notarized, so macOS would refuse to run them.
        install: |
          if OS.mac?
            system_command "/usr/bin/xattr", args: ["-dr", "com.apple.quarantine", staged_path.to_s]
          end

# An upgrade needs no hook to stop the daemon, which runs from a copy of its own.
scoops:
  - repository:
      owner: "{{ .Env.OWNER }}"
      name: scoop-bucket
    homepage: https://github.com/{{ .Env.OWNER }}/kube-cred
    description: *description
    license: Apache-2.0
    url_template: *download
    skip_upload: auto

dockers:
  - id: amd64
    goarch: amd64
    use: buildx
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64"]
    extra_files: [LICENSE, NOTICE]
    build_flag_templates:
      - --platform=linux/amd64
      - --build-arg=PROGRAMS=released
      - --provenance=false
      - --label=org.opencontainers.image.source=https://github.com/{{ .Env.OWNER }}/kube-cred
  - id: arm64
    goarch: arm64
    use: buildx
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-arm64"]
    extra_files: [LICENSE, NOTICE]
    build_flag_templates:
      - --platform=linux/arm64
      - --build-arg=PROGRAMS=released
      - --provenance=false
      - --label=org.opencontainers.image.source=https://github.com/{{ .Env.OWNER }}/kube-cred

docker_manifests:
  - name_template: "{{ .Env.IMAGE }}:{{ .Version }}"
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64", "{{ .Env.IMAGE }}:{{ .Version }}-arm64"]

sboms:
  - artifacts: archive
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: checksums.txt

signs:
  - artifacts: checksum
    args: [--batch, --local-user, "{{ .Env.GPG_FINGERPRINT }}", --output, "${signature}", --detach-sign, "${artifact}"]

snapshot:
  version_template: "{{ .Env.VERSION }}"

release:
  github:
    owner: "{{ .Env.OWNER }}"
    name: kube-cred
  prerelease: auto
