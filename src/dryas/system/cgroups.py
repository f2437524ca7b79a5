"""The limits that Linux's control groups put on this process, in version 1 or 2.

A group is bound by its own limits and by those of all its ancestors. SLURM, systemd and Kubernetes
commonly set them a few levels above the group that a process is in.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_UNIFIED = ""  # in place of a controller's name: version 2 has one hierarchy for them all


class _Mount(NamedTuple):
    controllers: list[str]
    top: str  # the group that is seen at the folder; a container is shown only its own
    folder: str


# A sandbox may show these without listing them as mounts.
_USUAL_MOUNTS = (
    _Mount([_UNIFIED], "/", "/sys/fs/cgroup"),
    _Mount(["cpu"], "/", "/sys/fs/cgroup/cpu"),
    _Mount(["memory"], "/", "/sys/fs/cgroup/memory"),
)


def memory_limits(root: Path = Path("/")) -> list[int]:
    """In bytes. Past `memory.high` a process is not killed, but it is all but stopped."""
    found = []
    for group in _groups("memory", root):
        for file in "memory.max", "memory.high", "memory.limit_in_bytes":
            found += _read(group / file).split()
        # Version 1 tells here of the ancestors that are out of sight.
        found += re.findall(r"hierarchical_memory_limit (\d+)", _read(group / "memory.stat"))
    return [int(limit) for limit in found if limit.isdigit()]  # no limit is "max"


def core_limits(root: Path = Path("/")) -> list[int]:
    """Quotas of CPU time, rounded up to whole cores. A cpuset shows in the affinity instead."""
    limits = []
    for group in _groups("cpu", root):
        files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        match [word for file in files for word in _read(group / file).split()]:
            case [quota, period] if quota.isdigit():  # no quota is "max", or -1
                limits.append(-(-int(quota) // int(period)))
    return limits


def _groups(controller: str, root: Path) -> set[Path]:
    """The folders of this process's group and of its ancestors."""
    memberships = re.findall(r"(?m)^\d+:([^:]*):(.*)$", _read(root / "proc/self/cgroup"))
    paths = {name: path for names, path in memberships for name in names.split(",")}
    groups: set[Path] = set()
    for mount in (*_mounts(root), *_USUAL_MOUNTS):
        for name in {controller, _UNIFIED}.intersection(mount.controllers):
            own = PurePosixPath(paths.get(name, "/"))
            if own.is_relative_to(mount.top) and ".." not in own.parts:
                inner, folder = own.relative_to(mount.top), root / mount.folder.lstrip("/")
                groups.update(folder / each for each in (inner, *inner.parents))
    return groups


def _mounts(root: Path) -> Iterator[_Mount]:
    for line in _read(root / "proc/self/mountinfo").split("\n"):
        place, _, system = line.partition(" - ")
        if system.startswith(("cgroup ", "cgroup2 ")):
            kind, *_, options = system.split(" ")
            top, folder = map(_unescaped, place.split(" ")[3:5])
            yield _Mount(options.split(",") if kind == "cgroup" else [_UNIFIED], top, folder)


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)


def _read(path: Path) -> str:
    """Nothing, where there is no such file."""
    try:
        with open(str(path), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
