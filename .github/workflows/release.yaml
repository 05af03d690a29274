# A tag such as v0.2.0 becomes a release with the binaries, the image, the chart and the manifest.
# The image is also pushed if the variable IMAGE_REPOSITORY and the secrets REGISTRY_USER and REGISTRY_PASSWORD are set.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  binary:
    strategy:
      matrix:
        include:
        - {runner: ubuntu-24.04, platform: linux-amd64}
        - {runner: ubuntu-24.04-arm, platform: linux-arm64}
        - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    steps:
    - uses: actions/checkout@v4
    - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
    - if: runner.os == 'Linux'
      run: cargo test --locked && rustup component add llvm-tools && deploy/build-static built/bin
    - if: runner.os != 'Linux'
      run: cargo install --locked --profile dist --path . --root built
    - uses: actions/upload-artifact@v4
      with: {name: "${{ matrix.platform }}", path: built/bin/gpuveil}
  release:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
    - uses: actions/checkout@v4
    - uses: actions/download-artifact@v4
      with: {path: binaries}
    - run: deploy/package-release "${GITHUB_REF_NAME#v}" binaries release
      env:
        IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
    - if: vars.IMAGE_REPOSITORY
      run: |
        buildah login --username "$REGISTRY_USER" --password-stdin "${IMAGE_REPOSITORY%%/*}" <<<"$REGISTRY_PASSWORD"
        buildah manifest push --all gpuveil-release "docker://$IMAGE_REPOSITORY:${GITHUB_REF_NAME#v}"
      env:
        IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
        REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
        REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
    - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*
      env:
        GH_TOKEN: ${{ github.token }}
