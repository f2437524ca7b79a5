"""The names of a folder's parts, and which of those at a URL are its output.

An object store has no rename, so each write uploads its parts beside the earlier ones, under names
that hold its version and its number of parts. The output is the latest write whose parts are all
there: the arrival of the last part commits it. Parts with plain names are older than any version.

A part that lies in folders such as `day=1` says in its name how many. So it leads a reader to the
rest of its output, and is not mistaken for one of an output that was written to such a folder.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dryas.errors import MissingFileError, warn

_PART = re.compile(r"part-\d{5,}(?:-of-(\d{5,})-v(\d+)-([0-9a-f]{12}))?(?:-depth(\d+))?\.\w+")


class Version(NamedTuple):
    number: int
    tag: str  # random, to order writers that chose one number
    parts: int

    def names_in(self, folders: Iterable[str], suffix: str) -> Iterator[str]:
        """For a part in each of these, which are relative to the output."""
        mark = "" if self == PLAIN else f"-of-{self.parts:05}-v{self.number}-{self.tag}"
        counts = Counter[str]()
        for folder in folders:
            depth = f"-depth{folder.count('/') + 1}" if folder else ""
            yield os.path.join(folder, f"part-{counts[folder]:05}{mark}{depth}{suffix}")
            counts[folder] += 1


PLAIN = Version(0, "", 0)  # of the parts on a disk, and of those that dryas 0.1 uploaded


def version_of(name: str) -> Version | None:
    """None if it is not the name of a part, relative to its output."""
    match = _PART.fullmatch(os.path.basename(name))
    if not match or name.count("/") != int(match[4] or 0):
        return None
    return Version(int(match[2]), match[3], int(match[1])) if match[1] else PLAIN


def split_at_output(path: str) -> tuple[str, str]:
    """As `os.path.split`, but a part's name keeps the folders that are within its output."""
    folder, name = os.path.split(path)
    for _ in range(int(match[4] or 0) if (match := _PART.fullmatch(name)) else 0):
        folder, inner = os.path.split(folder)
        name = os.path.join(inner, name)
    return folder, name


def warn_of_several_writes(files: Iterable[str]) -> None:
    """On a disk, where a copy of an uploaded folder may have been made over an earlier copy."""
    first: dict[str, Version] = {}  # by folder
    for folder, name in (split_at_output(file) for file in files if "part-" in file):
        if (version := version_of(name)) and first.setdefault(folder, version) != version:
            warn(
                f"{folder} holds parts of more than one write, and all are read; if it is a copy "
                "of an output, copy that into an empty folder"
            )
            return


def published(folder: str, names: Iterable[str]) -> list[str]:
    """The parts of the output, in order, among a folder's files."""
    writes: dict[Version, list[str]] = defaultdict(list)
    for name in sorted(names):
        if version := version_of(name):
            writes[version].append(name)
    if whole := [version for version, own in writes.items() if len(own) >= version.parts]:
        return writes[max(whole)]
    if not writes:
        return []
    latest = max(writes)
    raise MissingFileError(
        f"{folder} has only {len(writes[latest]):,} of its {latest.parts:,} parts; wait for its "
        "writer to finish, or write it again"
    )
