name: CI

on:
  push:
    branches: [main]
  pull_request:

jobs:
  ci:
    runs-on: ubuntu-24.04
    container: nvidia/cuda:13.0.1-devel-ubuntu24.04 # It compiles the kernels, and has no GPU.
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install -y git cmake python3-dev python3-venv
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && .ci/run
