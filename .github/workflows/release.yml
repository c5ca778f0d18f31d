# Pushing the tag vX.Y.Z publishes static binaries and wheels for x86-64 and aarch64 Linux.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    env:
      # `failmap init` names this repository in the workflow that it writes.
      FAILMAP_REPOSITORY: ${{ github.repository }}
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag is the crate's version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup default stable && rustup update stable && pipx install maturin==1.16.0
      - run: scripts/build-release dist
      - name: Run the sandbox's tests on the static binary
        run: |
          tar --extract --file dist/*.tar.gz --directory "$RUNNER_TEMP" failmap
          FAILMAP_BINARY=$RUNNER_TEMP/failmap cargo test --locked --test cli -- sandbox:: --skip as_under_yama
      - uses: actions/upload-artifact@v6
        with: {name: "${{ matrix.runner }}", path: dist}

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with: {path: dist, merge-multiple: true}
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
