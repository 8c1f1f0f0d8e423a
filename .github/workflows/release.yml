# Builds every package on Debian, tests each on its own system, and for a tag drafts a release.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - name: Install what the actions need
        run: apt-get update -qq && apt-get install -qq -y bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - name: Let git read the checkout, which is another user's
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Build the packages, and test them under Wine and qemu
        run: ./dev ports
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            build/packages/profkit*
            build/packages/SHA256SUMS

  test:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: windows-2022, port: windows-x86_64}
          - {runner: macos-14, port: macos-arm64}
          - {runner: ubuntu-24.04-arm, port: linux-aarch64-static}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep the fixtures' line ends
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: build/packages
      - name: Test the package
        env:
          PORT: ${{ matrix.port }}
          PYTHONUTF8: "1"
        run: |
          python -m pip install pytest pytest-xdist
          python -m pytest tests/ports/test_everywhere.py tests/ports/test_windows.py -k "$PORT"

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes profkit* SHA256SUMS
