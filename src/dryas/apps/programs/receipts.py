"""The record, in a finished run's folder, of what that was made from."""

import glob
import hashlib
import json
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dryas.system.atomic import replacing

RECEIPT = ".dryas-each.json"
VERSION = 2

_MOST_TO_READ = 1 << 30  # bytes, of a file that is not the input
_MOST_FILES = 10_000  # of a set, since they are looked at again after each run


class Seen(NamedTuple):
    """A file as it was at one moment."""

    path: str
    status: tuple[int, int]
    digest: str


def look_at(path: str, *, is_input: bool = False) -> Seen:
    status, found = _status(path), os.stat(path)
    if not is_input and (found.st_size > _MOST_TO_READ or not os.access(path, os.R_OK)):
        return Seen(path, status, f"{found.st_size} bytes at {found.st_mtime_ns}")
    with open(path, "rb") as file:
        return Seen(path, status, hashlib.file_digest(file, "sha256").hexdigest())


def _named_after(path: str) -> Iterable[str]:
    return glob.iglob(f"{glob.escape(path)}.*")


def digest_of_set(
    path: str, named_after: Callable[[str], Iterable[str]] = _named_after
) -> str | None:
    """Of the names, sizes and times of the many files that one word of a command can stand for.

    Those are in a folder, or named after a prefix, as an index is. None for none, or too many.
    """
    files = list(
        islice(_files_in(path) if os.path.isdir(path) else named_after(path), _MOST_FILES + 1)
    )
    if not 0 < len(files) <= _MOST_FILES:
        return None
    digest = hashlib.sha256()
    for file in sorted(files):
        with suppress(OSError):  # a broken link
            found = os.stat(file)
            digest.update(ascii((file, found.st_size, found.st_mtime_ns)).encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class Receipt:
    command: Sequence[str]
    values: Mapping[str, str]  # of its placeholders, if it has more than {} and {.}
    input: Seen | None  # None for a row of a sheet
    others: Mapping[str, Seen]  # by the name that the command, or the input's folder, has for each
    copied: Collection[str]  # the names of those that the run gets a copy of
    file_sets: Mapping[str, str]  # their digests, by path

    def is_in(self, folder: Path, *, may_upgrade: bool = True) -> bool:
        try:
            saved = json.loads((folder / RECEIPT).read_bytes())
            made = (folder / RECEIPT).stat().st_mtime_ns
            file_sets = dict(saved.pop("file sets", {}))
        except (OSError, ValueError, TypeError, AttributeError):
            return False
        if not file_sets.items() <= self.file_sets.items():
            return False
        if saved != self._of_input(version=1):
            return bool(saved == self._content())
        # Version 1 has no digests of the other files, but its own time shows which are newer.
        if any(self._last_change(name) > made for name in self.others):
            return False
        if may_upgrade:
            with suppress(OSError), replacing([folder / RECEIPT]) as (draft,):
                draft.write_text(json.dumps(self._content()), encoding="utf-8")
        return True

    def write(self, folder: Path) -> None:
        """If a file changed meanwhile, nobody knows what the run read, and it will be run again."""
        seen = filter(None, (self.input, *self.others.values()))
        is_sure = all(_status(each.path) == each.status for each in seen)
        content = self._content() | ({} if is_sure else {"files": None})
        # A set that has changed is where the program writes, and not what it reads.
        if at_rest := {p: was for p, was in self.file_sets.items() if digest_of_set(p) == was}:
            content["file sets"] = at_rest
        (folder / RECEIPT).write_text(json.dumps(content), encoding="utf-8")

    def _of_input(self, version: int) -> dict[str, Any]:
        content = {"version": version, "command": list(self.command)}
        content |= {"input": self.input.digest} if self.input else {}
        return content | ({"values": dict(self.values)} if self.values else {})

    def _content(self) -> dict[str, Any]:
        files = {name: each.digest for name, each in self.others.items()}
        return self._of_input(VERSION) | {"files": files}

    def _last_change(self, name: str) -> int:
        """A program's `st_ctime` is often only that of a container's start."""
        file = self.others[name]
        return file.status[0] if name in self.copied else os.stat(file.path).st_mtime_ns


def command_in(folder: Path) -> list[str]:
    """The one that made these results; empty if their record is damaged."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        return list(map(str, json.loads((folder / RECEIPT).read_bytes())["command"]))
    return []


def _files_in(path: str) -> Iterator[str]:
    if not os.stat(path).st_mode & stat.S_ISVTX:  # everyone's, such as /tmp
        for folder, _, names in os.walk(path):
            yield from (os.path.join(folder, name) for name in names)


def _status(path: str) -> tuple[int, int]:
    """Unlike `st_mtime`, no copy can set `st_ctime` back."""
    with suppress(OSError):
        found = os.stat(path)
        return found.st_ctime_ns, found.st_size
    return 0, 0
