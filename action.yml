name: Install kube-cred
description: Puts kube-cred and kube-credd on PATH, from a release whose checksum it verifies.
inputs:
  version:
    description: The exact version, such as 1.2.3.
    required: true
  sha256:
    description: The checksum of the runner's archive. By default, the one in the release's checksums.txt.
    default: ""
  url:
    description: Where the release's files are. By default, in the GitHub release of this action's repository.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash # Git Bash, on Windows
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        URL: ${{ inputs.url }}
        REPOSITORY: ${{ github.action_repository || github.repository }}
      run: |
        "$GITHUB_ACTION_PATH/scripts/install.sh" "${URL:-$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v${VERSION#v}}" \
          "$VERSION" "$RUNNER_TEMP/kube-cred" "$SHA256"
        echo "$RUNNER_TEMP/kube-cred" >>"$GITHUB_PATH"
