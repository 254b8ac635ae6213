# Builds the release files, and publishes nothing. Checked with actionlint. It has never been run on a hosted service.
name: Release files

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # The files need the C library of the machine that built them, so Linux is an older one.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup default 1.95
      - run: python bindings/release.py
      - uses: actions/upload-artifact@v4
        with:
          name: saferoot-${{ matrix.system }}
          path: dist
          if-no-files-found: error
