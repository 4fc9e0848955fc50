#!/usr/bin/env bash
# Cross-compiles the wheel for 64-bit Windows, and leaves it in dist/windows.
# It needs micromamba, Debian's g++-mingw-w64-x86-64-posix, and the dependency groups build and windows.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/build/windows
compiler=x86_64-w64-mingw32
rm -rf "$work"/{unrepaired,repaired,unpacked} dist/windows
mkdir -p "$work" dist/windows

# Windows' own Python gives the headers and the stable ABI's library.
if [ ! -e "$work/python/python.exe" ]; then
    micromamba create --quiet --yes --platform win-64 --prefix "$work/python" -c conda-forge python=3.11
fi

# Meson cannot run that Python to ask about it, so it is described in the form of PEP 739.
# Some releases of Meson spell one key with a hyphen.
cat > "$work/build-details.json" << END
{
  "schema_version": "1.0", "base_prefix": "python", "platform": "win-amd64",
  "language": {"version": "3.11"}, "implementation": {"name": "cpython"},
  "abi": {"flags": [], "extension_suffix": ".cp311-win_amd64.pyd", "stable_abi_suffix": ".pyd"},
  "libpython": {"dynamic": "libs/python311.lib", "link_extensions": true,
                "dynamic_stableabi": "libs/python3.lib", "dynamic-stableabi": "$work/python/libs/python3.lib"},
  "c_api": {"headers": "include"}
}
END
cat > "$work/cross.ini" << END
[binaries]
c = '$compiler-gcc-posix'
cpp = '$compiler-g++-posix'
ar = '$compiler-ar'
strip = '$compiler-strip'
[built-in options]
# Python's headers for Windows define this only for Microsoft's compiler.
cpp_args = ['-DMS_WIN64=']
cpp_link_args = ['-s']
[host_machine]
system = 'windows'
cpu_family = 'x86_64'
cpu = 'x86_64'
endian = 'little'
END
_PYTHON_HOST_PLATFORM=win-amd64 python -m pip wheel --quiet --no-build-isolation --no-deps -w "$work/unrepaired" \
    -Cbuild-dir="$work/meson" -Csetup-args=--cross-file="$work/cross.ini" \
    -Csetup-args=-Dpython.build_config="$work/build-details.json" -Csetup-args=-Dopenmp=enabled -Csetup-args=-Dwerror=true .

# delvewheel copies the libraries in under names of their own, so that they cannot clash with another package's.
mkdir -p "$work/libraries"
for name in libgomp-1 libgcc_s_seh-1 libwinpthread-1; do
    $compiler-strip -o "$work/libraries/$name.dll" "$($compiler-g++-posix -print-file-name=$name.dll)"
done
python -m delvewheel repair --add-path "$work/libraries" -w "$work/repaired" "$work"/unrepaired/*.whl

# MinGW-w64's licences ask that their text go with its code.
python -m wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl
cp /usr/share/doc/mingw-w64-common/copyright "$(echo "$work"/unpacked/*/*.dist-info)/licenses/MinGW-w64"
rm "$work"/unpacked/*/bagmix/runtime/*.dll.a  # nothing links against the modules
python -m wheel pack --dest-dir dist/windows "$work"/unpacked/*
