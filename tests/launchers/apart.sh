#!/usr/bin/env bash
# apart.sh "PACKAGE ..." COMMAND ...
# Installs those of Debian's packages that are missing, and runs the command with a network and a
# table of processes of its own. It has only loopback, and all that it starts ends with it.
set -euo pipefail
((EUID == 0)) || { echo "$0: namespaces and packages need root" >&2; exit 1; }

missing=()
for package in iproute2 $1; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if ((${#missing[@]})); then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi
shift

# With no address but 127.0.0.1, glibc tells SLURM that the machine has no IPv4.
exec unshare --net --uts --pid --fork --kill-child --mount-proc bash -ec '
  hostname localhost
  ip link set lo up
  ip address add 127.0.0.2/8 dev lo
  mount -t tmpfs none /dev/shm
  "$@"
  exit' - "$@"
