#!/usr/bin/env bash
# Makes FOLDER a virtual environment of Debian's Python for 64-bit Arm, which qemu-user runs.
# Usage, in the project's root on Debian: tests/arm.sh FOLDER PIP_ARGUMENTS...
# The packages are only unpacked there, so it needs no root and changes nothing else.
set -euo pipefail
folder=$(realpath -m "$1")
root=$folder/root
shift
rm -rf "$folder"/{root,bin,lib,apt}
mkdir -p "$folder"/{root,bin,apt/lists/partial,apt/archives/partial}

# With lists of its own and nothing installed, apt fetches all that the packages depend on.
host=$(dpkg --print-architecture)
apt=(apt-get -qq -o Dir::State="$folder/apt" -o Dir::Cache="$folder/apt" -o Dir::State::status=/dev/null
  -o APT::Architecture=arm64 -o APT::Architectures="arm64,$host" -o Debug::NoLocking=true)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6 "qemu-user-static:$host"
for package in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
rm -r "$folder/apt"

# Programs that start sys.executable get this script, so the kernel need not know of qemu.
# LLVM is told the CPU, since it would look for that in the host's /proc/cpuinfo.
cat >"$folder/bin/python" <<SCRIPT
#!/bin/sh
export QEMU_CPU=neoverse-n1 NUMBA_CPU_NAME="\${NUMBA_CPU_NAME:-neoverse-n1}"
exec "$root/usr/bin/qemu-aarch64-static" -L "$root" -0 "$folder/bin/python" "$root/usr/bin/python3" "\$@"
SCRIPT
chmod +x "$folder/bin/python"
echo "home = $root/usr/bin" >"$folder/pyvenv.cfg"

# The machine's own Python is of the same version, and far quicker to install and compile with.
python=$(readlink "$root/usr/bin/python3")
glibc=$(getconf GNU_LIBC_VERSION)
platforms=$(seq -f "--platform manylinux_2_%g_aarch64" "${glibc##*.}" -1 17)
"/usr/bin/$python" -m venv "$folder/installer"
"$folder/installer/bin/python" -m pip install --quiet --target "$folder/lib/$python/site-packages" \
  --only-binary :all: $platforms --platform manylinux2014_aarch64 "$@"
rm -r "$folder/installer"
"/usr/bin/$python" -m compileall -qq "$root/usr/lib/$python"
