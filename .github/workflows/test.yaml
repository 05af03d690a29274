# Every pull request runs the linters and all tests, and checks the dependencies against RustSec's advisories.
name: test
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v4
    - uses: mamba-org/setup-micromamba@v2
    - run: rustup toolchain install 1.100 --profile minimal --component clippy,rustfmt && rustup default 1.100
    # The node tests start a kubelet, which needs root.
    - run: sudo --preserve-env env "PATH=$PATH" .ci/run
  advisories:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
    - uses: mamba-org/setup-micromamba@v2
    - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
    - run: PATH="$PATH:$(tests/cluster/programs cargo-deny)" cargo deny --locked check advisories
