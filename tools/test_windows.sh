#!/usr/bin/env bash
# Installs the wheel of dist/windows in a new environment of Windows' Python, under Wine. It then runs the demo, the
# tests that depend on the system, and a benchmark beside this machine's own build. Arguments replace those tests.
# It needs Debian's wine and wine64.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/build/windows
test_packages=(pytest pytest-timeout hypothesis pandas matplotlib Jinja2 h5py opencv-python-headless pyarrow python-calamine openpyxl)
# Python needs the C library that it comes with, and not Wine's.
export WINEPREFIX=$work/wine WINEDLLOVERRIDES=ucrtbase=n,b WINEDEBUG=-all LC_ALL=C.UTF-8
# Under Wine, Python starts only if its standard streams are pipes. It gets none of this machine's settings for Python.
windows() { true | env -u PYTHONPATH -u PYTHONDONTWRITEBYTECODE -u PIP_CONFIG_FILE timeout --foreground 2h wine "$@" 2>&1 | cat; }

# Packages written in Rust ask for random bytes by a function that Windows 10 has and Wine 8 lacks. An older one serves.
windows wineboot
random_bytes=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
if [ ! -e "$random_bytes" ]; then
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$work/random.def"
    x86_64-w64-mingw32-gcc-posix -shared -o "$random_bytes" "$work/random.def"
fi

# pip reads markers as if for Linux, so colorama and tzdata, which only Windows needs, are named.
python -m pip download --quiet --dest "$work/packages" --platform win_amd64 --python-version 3.11 --only-binary=:all: \
    dist/windows/*.whl "${test_packages[@]}" colorama tzdata
rm -rf "$work/environment" "$work"/packages/bagmix-*
windows "$work/python/python.exe" -m venv build/windows/environment
programs=$work/environment/Scripts
install() { windows "$programs/python.exe" -m pip --isolated install --quiet --no-compile --no-index -f build/windows/packages "$@"; }

install dist/windows/*.whl
windows "$programs/bagmix.exe" info | tee "$work/info.txt"
grep -qE "^Instruction set: avx" "$work/info.txt"
grep -qE "^Threads: ([2-9]|[1-9][0-9]+) \(OpenMP\)" "$work/info.txt"
windows "$programs/bagmix.exe" demo

install "${test_packages[@]}"
if [ $# = 0 ]; then
    set -- tests/{kernels,runtime,utils,io,cli} tests/features/test_{images,descriptor_files}.py \
        tests/scaling/test_{cache,resume}.py
fi
# joblib's worker processes hang under Wine, with or without bagmix.
windows "$programs/python.exe" -m pytest --quiet -p no:cacheprovider -k "not grid_search_workers" "$@"

python bench/platforms.py --save build/windows/linux.json
windows "$programs/python.exe" bench/platforms.py --beside build/windows/linux.json
