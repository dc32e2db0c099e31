name: ci

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # As root, because the sidecar's tests need several uids.
      - run: sudo env "PATH=$PATH" GOFLAGS=-buildvcs=false .ci/run

  # The tests that need a server are left to the job above, which runs them under Wine.
  windows:
    runs-on: windows-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go test -short -timeout 30m ./...

  macos:
    runs-on: macos-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make quick

  # CONTRIBUTING.md lists the secrets and repositories that this needs.
  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, windows, macos]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: release
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: make release
        env:
          GITHUB_TOKEN: ${{ secrets.RELEASE_TOKEN }}
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
