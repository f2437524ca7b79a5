"""Test hosts: network namespaces on one bridge, with no way out of it.

Each has its own name, scratch folder and shared memory, and only the first sees the job's folder.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.programs import BIN, eventually, output_of

# `ssh HOST COMMAND`, as far as mpiexec needs it.
ENTER = """#!/bin/sh
[ "$1" = -x ] && shift
host=${{1##*.}}
shift
export TMPDIR={root}/$host HOME={root}/$host
exec ip netns exec {prefix}$host unshare --uts sh -c "
  hostname host$host
  mount --bind {root}/$host/shm /dev/shm
  [ $host = 1 ] || mount -t tmpfs none {root}/job
  exec $*"
"""


class Hosts:
    addresses = ("10.77.0.1", "10.77.0.2", "10.77.0.3")

    def __init__(self):
        self.prefix = f"dryas{os.getpid()}-"
        self.switch = f"{self.prefix}0"
        self.root = Path(tempfile.mkdtemp(dir="/tmp"))  # short, as Ray puts sockets under it
        self.job = self.root / "job"
        self.enter = self.root / "enter"
        self._started = []

    def create(self):
        self.job.mkdir()
        self.enter.write_text(ENTER.format(root=self.root, prefix=self.prefix))
        self.enter.chmod(0o755)
        steps = [f"netns add {self.switch}", f"-n {self.switch} link add bridge0 up type bridge"]
        for number, address in enumerate(self.addresses, 1):
            host, port = f"{self.prefix}{number}", f"port{number}"
            (self.root / str(number) / "shm").mkdir(parents=True)
            # With this file, `ray start` does not ask cloud metadata services where it is.
            (self.root / str(number) / "ray_bootstrap_config.yaml").write_text("{}")
            steps += [
                f"netns add {host}",
                f"-n {self.switch} link add {port} type veth peer name eth0 netns {host}",
                f"-n {self.switch} link set {port} master bridge0 up",
                f"-n {host} address add {address}/24 dev eth0",
                f"-n {host} link set eth0 up",
                f"-n {host} link set lo up",
            ]
        for step in steps:
            output_of("ip", *step.split())

    def start(self, address, *command, **environment):
        process = subprocess.Popen(
            [self.enter, address, *map(str, command)],
            env={**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", **environment},
            cwd=self.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    def bytes_received(self):
        """By each host so far, from the switch's own counters."""
        links = json.loads(output_of("ip", "-n", self.switch, "-s", "-j", "link"))
        sent = {link["ifname"]: link["stats64"]["tx"]["bytes"] for link in links}
        return [sent[f"port{number}"] for number in (1, 2, 3)]

    def power_off(self, address):
        """Kill what this test started on a host: nothing else is in its namespace."""

        def all_gone():
            name = self.prefix + address.rpartition(".")[2]
            found = subprocess.run(["ip", "netns", "pids", name], capture_output=True, check=False)
            for pid in found.stdout.split():
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            return not found.stdout

        eventually(all_gone)

    def destroy(self):
        for address in self.addresses:
            self.power_off(address)
        for process in self._started:
            process.communicate()
        for number in range(len(self.addresses) + 1):
            subprocess.run(["ip", "netns", "delete", f"{self.prefix}{number}"], check=False)
        shutil.rmtree(self.root)
