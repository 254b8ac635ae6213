# Checked with actionlint. It has never been run on a hosted service.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stages:
          - quick docs python
          - features platforms dependencies workflows
          - clients differential day
          - agents
          - night
          - packages
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow user namespaces, which level full needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: rustup default 1.95 && rustup component add rustfmt clippy
      - run: .ci/run ${{ matrix.stages }}

  # The other stages need Linux.
  portable:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, windows-2025]
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup default 1.95 && rustup component add rustfmt clippy
      - run: .ci/run quick docs
