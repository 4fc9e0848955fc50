name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'macOS'
        uses: mamba-org/setup-micromamba@v2
      # Later compilers call __kmpc_dispatch_deinit, which the wheel's OpenMP runtime is too old to have.
      - if: runner.os == 'macOS'
        run: sudo xcode-select --switch /Applications/Xcode_16.2.app
      - run: python -m pip install "cibuildwheel>=4,<5"
      - run: python -m cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheelhouse/*.whl

  # Microsoft's compiler lacks the vector extensions, so this wheel is cross-compiled, and then tested on Windows.
  windows-wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install --yes g++-mingw-w64-x86-64-posix
      - run: make dist-windows
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-windows
          path: dist/windows/*.whl

  windows-test:
    needs: windows-wheel
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13", "3.14"]
    runs-on: windows-2022
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheel-windows
          path: wheelhouse
      - run: python -m pip install wheelhouse/*.whl pytest pytest-timeout hypothesis pandas matplotlib Jinja2 h5py opencv-python-headless
      - run: bagmix info && bagmix demo
      - run: python -m pytest tests/kernels tests/runtime tests/utils tests/io tests/cli

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
