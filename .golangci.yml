version: "2"
run:
  build-tags: [soak]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      allow-unused: true # some are needed on one OS only
      require-explanation: true
      require-specific: true
    forbidigo:
      forbid:
        - pattern: ^(os\.Gete?[ug]id|runtime\.GOOS)$
          msg: ask internal/sys or internal/ipc
    depguard:
      rules:
        # What each folder of internal/ may import of the others. None imports upward.
        fault:
          list-mode: lax
          files: ["**/internal/fault/**", "**/internal/version/**", "**/internal/text/**", "!$test"]
          deny: &upward
            - pkg: github.com/kube-cred/kube-cred/internal/
              desc: see the order of the folders in docs/architecture.md
        ipc:
          list-mode: lax
          files: ["**/internal/ipc/**", "**/internal/rundir/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/ipc
        plugin:
          list-mode: lax
          files: ["**/internal/plugin/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/version
            - github.com/kube-cred/kube-cred/internal/ipc
            - github.com/kube-cred/kube-cred/internal/rundir
        sys:
          list-mode: lax
          files: ["**/internal/sys/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/ipc
            - github.com/kube-cred/kube-cred/internal/plugin
            - github.com/kube-cred/kube-cred/internal/sys
        remote:
          list-mode: lax
          files: ["**/internal/remote/**", "**/internal/cache/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/sys
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/remote
            - github.com/kube-cred/kube-cred/internal/kube
        sources:
          list-mode: lax
          files: ["**/internal/sources/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/remote
            - github.com/kube-cred/kube-cred/internal/kube
            - github.com/kube-cred/kube-cred/internal/sources
        api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/version
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/ipc
            - github.com/kube-cred/kube-cred/internal/plugin
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/kube
            - github.com/kube-cred/kube-cred/internal/sources$
            - github.com/kube-cred/kube-cred/internal/api
        target:
          list-mode: lax
          files: ["**/internal/target/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/kube
            - github.com/kube-cred/kube-cred/internal/sources
            - github.com/kube-cred/kube-cred/internal/api$
        terraform:
          list-mode: lax
          files: ["**/internal/terraform/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/kube
            - github.com/kube-cred/kube-cred/internal/sources
            - github.com/kube-cred/kube-cred/internal/api$
            - github.com/kube-cred/kube-cred/internal/target
            - github.com/kube-cred/kube-cred/internal/terraform
        gateway:
          list-mode: lax
          files: ["**/internal/gateway/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/version
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/ipc
            - github.com/kube-cred/kube-cred/internal/plugin
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/remote
            - github.com/kube-cred/kube-cred/internal/kube
            - github.com/kube-cred/kube-cred/internal/api
            - github.com/kube-cred/kube-cred/internal/target
            - github.com/kube-cred/kube-cred/internal/rundir
            - github.com/kube-cred/kube-cred/internal/gateway
        provider:
          list-mode: lax
          files: ["**/internal/provider/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/version
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/ipc
            - github.com/kube-cred/kube-cred/internal/rundir
            - github.com/kube-cred/kube-cred/internal/plugin
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/gateway/pki
        daemon:
          list-mode: lax
          files: ["**/internal/daemon/**", "!$test"]
          deny: *upward
          allow:
            - github.com/kube-cred/kube-cred/internal/fault
            - github.com/kube-cred/kube-cred/internal/version
            - github.com/kube-cred/kube-cred/internal/text
            - github.com/kube-cred/kube-cred/internal/ipc
            - github.com/kube-cred/kube-cred/internal/plugin
            - github.com/kube-cred/kube-cred/internal/sys
            - github.com/kube-cred/kube-cred/internal/cache
            - github.com/kube-cred/kube-cred/internal/kube
            - github.com/kube-cred/kube-cred/internal/sources$
            - github.com/kube-cred/kube-cred/internal/api
            - github.com/kube-cred/kube-cred/internal/target
            - github.com/kube-cred/kube-cred/internal/daemon
        # Each library stays with the code that it is for.
        system-calls:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/e2e/**", "!**/internal/sys/**", "!**/internal/ipc/**", "!**/internal/plugin/**"]
          deny: [{pkg: syscall}, {pkg: golang.org/x/sys}, {pkg: os/signal}, {pkg: os/user}]
        hcl:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/terraform/**"]
          deny: [{pkg: github.com/hashicorp/hcl/v2}, {pkg: github.com/zclconf/go-cty}]
        terraform-plugin:
          files: [$all, "!$test", "!**/internal/provider/**"]
          deny: [{pkg: github.com/hashicorp/terraform-plugin}]
        bbolt:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/cache/**"]
          deny: [{pkg: go.etcd.io/bbolt}]
        aws:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/sources/common/awsauth/**", "!**/internal/sources/eks/**", "!**/internal/sources/vault/**"]
          deny: [{pkg: github.com/aws/}]
        google:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/sources/common/googleauth/**"]
          deny: [{pkg: cloud.google.com/}]
        azure:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/sources/aks/**"]
          deny: [{pkg: github.com/Azure/}]
        vault:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/sources/vault/**"]
          deny: [{pkg: github.com/hashicorp/vault}]
        openid:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/sources/**"]
          deny: [{pkg: github.com/coreos/go-oidc}, {pkg: golang.org/x/oauth2}]
        keyring:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/sys/keyring/**"]
          deny: [{pkg: github.com/zalando/go-keyring}, {pkg: github.com/godbus/}]
        prometheus:
          files: [$all, "!$test", "!**/internal/testbed/**", "!**/internal/daemon/monitor/**"]
          deny: [{pkg: github.com/prometheus/}]
  exclusions:
    rules:
      - linters: [forbidigo]
        path: _test\.go$|^internal/(sys|ipc|plugin|testbed)/
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/kube-cred/kube-cred
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
