#!/usr/bin/env bash
# Builds for Arm on an x86-64 machine, or for x86-64 on Arm, and runs pytest with these arguments under qemu-user.
# It needs Debian with qemu-user and the cross compiler: g++-aarch64-linux-gnu or g++-x86-64-linux-gnu.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ "$(uname -m)" = x86_64 ]; then cpu=aarch64 debian=arm64; else cpu=x86_64 debian=amd64; fi
work=$PWD/build/$cpu
root=$work/root

if [ ! -e "$work/ready" ]; then
    # Debian's Python for that processor, unpacked into a folder: the machine's own packages are not touched.
    mkdir -p "$work"/apt/{lists,archives}/partial "$root"
    touch "$work/apt/status"
    apt=(apt-get -qq -o "APT::Architecture=$debian" -o "APT::Architectures::=$debian" -o "Dir::State=$work/apt"
        -o "Dir::State::status=$work/apt/status" -o "Dir::Cache=$work/apt" -o APT::Update::Post-Invoke::=
        -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3 libpython3-dev libgomp1 libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg --extract "$package" "$root"; done
    find "$root" -type l -lname '/*' -exec sh -c 'ln -sfn "$1$(readlink "$2")" "$2"' - "$root" {} \;

    printf '#!/bin/sh\nexec qemu-%s -cpu max -L "%s" "%s/usr/bin/python3" "$@"\n' $cpu "$root" "$root" > "$work/python"
    chmod +x "$work/python"
    version=$("$work/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    python -m pip install --quiet --target "$work/packages" --only-binary=:all: --python-version "$version" \
        --platform manylinux_2_28_$cpu --platform manylinux_2_27_$cpu --platform manylinux2014_$cpu \
        numpy scipy scikit-learn threadpoolctl pillow pytest pytest-timeout hypothesis
    touch "$work/ready"
fi

cat > "$work/cross.ini" << END
[binaries]
c = '$cpu-linux-gnu-gcc'
cpp = '$cpu-linux-gnu-g++'
strip = '$cpu-linux-gnu-strip'
python = '$work/python'
[built-in options]
cpp_args = ['-idirafter', '$root/usr/include']
c_args = ['-idirafter', '$root/usr/include']
[host_machine]
system = 'linux'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'
END
python -m pip install --quiet --no-build-isolation --no-deps --upgrade --target "$work/installed" \
    -Cbuild-dir="$work/meson" -Csetup-args=--cross-file="$work/cross.ini" -Csetup-args=-Dwerror=true .

export PYTHONPATH=$work/installed:$work/packages
"$work/python" -c 'import bagmix; print(bagmix.info())'
"$work/python" -m pytest "${@:-tests/kernels}"
