name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: node:26 # Debian, whose Chromium is a plain package
    timeout-minutes: 45
    env:
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v6
      - run: apt-get update -qq && apt-get install -qq python3-venv
      - run: .ci/run

  # The tests that need Xvfb, Triton, Node.js or Chromium skip themselves here.
  others:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - run: pipx install uv
      - run: uv run --extra test python -m pytest -q
        env:
          CI: ""
