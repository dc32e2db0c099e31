version: "2"
run:
  build-tags: [soak]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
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
  exclusions:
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
