"""Finds the files that a command's words name, and the index files that go with them."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path

from dryas.apps.programs.receipts import digest_of_set
from dryas.errors import InputError
from dryas.formats.files import find_files

_SCRIPTS = (".py", ".sh", ".pl", ".r", ".rb", ".jl", ".js", ".jar")
_OF_A_PROCESS = "/dev/", "/proc/"  # such as /dev/stdout
_IN_PLACE_OF_A_SUFFIX = ".dict", ".bai", ".crai"  # ref.dict goes with ref.fa
_BEFORE_AN_OUTPUT = re.compile(r">+|--?(o|out[-\w]*|pre(fix)?)=?", re.IGNORECASE)
_IN_A_SCRIPT = re.compile(r">+|[^\s\"'`<>|;&()=]+")


@dataclass
class Needs:
    """What a run needs. The keys are the names that the command has for the files."""

    copied: dict[str, str] = field(default_factory=dict)
    in_place: dict[str, str] = field(default_factory=dict)
    file_sets: dict[str, str] = field(default_factory=dict)  # digests of what paths stand for
    folders: list[str] = field(default_factory=list)  # which are named, but not copied


class Finder:
    """It looks at each folder once, however many runs there are."""

    def __init__(self) -> None:
        self._listing, self._digest = cache(_listing), cache(digest_of_set)

    def named_after(self, path: str) -> list[str]:
        """Such as reads.fa.qual for reads.fa, or ref.1.bt2 for ref."""
        folder, name = os.path.split(path)
        first, last = (bisect_left(self._listing(folder), name + mark) for mark in "./")
        found = (os.path.join(folder, each) for each in self._listing(folder)[first:last])
        return list(filter(os.path.isfile, found))

    def in_word(self, needs: Needs, before: str, word: str, base: str = "") -> str:
        """Notes what a word names, and gives it as the program must get it.

        `before` is the word before it, and `base` a folder to look in besides the working one.
        """
        if before == "-c":  # as of a shell, whose script can be given files but not be rewritten
            for previous, name in pairwise(["", *_IN_A_SCRIPT.findall(word)]):
                if _is_inside(name) and not _BEFORE_AN_OUTPUT.fullmatch(previous):
                    self._copy(needs, name, self.locate(name, base))
        option, value = re.fullmatch(r"((?:[-\w]+=)?)(.*)", word, re.DOTALL).groups()  # type: ignore[union-attr]
        value = os.path.expanduser(value) if value.startswith("~/") else value
        path = self.locate(value, base)
        is_output = _BEFORE_AN_OUTPUT.fullmatch(option or before)
        if not os.path.isabs(value) and (not is_output or (os.path.isfile(path) and not base)):
            # A script may import its neighbours; but any other file might be overwritten.
            if _is_inside(value) and not value.lower().endswith(_SCRIPTS):
                self._copy(needs, value, path)
            elif self._files_of(path):
                value = path
            if os.path.isdir(path) and os.path.normpath(value) != ".":
                needs.folders.append(value)
        if os.path.isabs(value) and not value.startswith(_OF_A_PROCESS):
            if digest := self._digest(value):
                needs.file_sets[value] = digest
            if os.path.isfile(value):
                needs.in_place[word] = value
        return option + value

    def add(self, needs: Needs, extras: Sequence[str | os.PathLike[str]]) -> None:
        """Each keeps its path within the working folder; one from elsewhere keeps its own name."""
        for extra in (os.path.expanduser(each) for each in extras):
            for path in self._files_of(extra) or find_files(extra, as_data=False):
                parent = "." if _is_inside(extra) else os.path.dirname(os.path.abspath(extra))
                name = os.path.relpath(path, parent)
                name = name if _is_inside(name) else os.path.basename(name)  # from a glob
                if needs.copied.setdefault(name, os.path.abspath(path)) != os.path.abspath(path):
                    raise InputError(f"two of a run's files would be named {name}; rename one")

    def locate(self, name: str, base: str) -> str:
        here, there = os.path.abspath(name), os.path.abspath(os.path.join(base, name))
        if here == there or not self._files_of(there):
            return here
        if os.path.isfile(here) and os.path.isfile(there) and not os.path.samefile(here, there):
            raise InputError(f"{name} could be {here} or {there}; give its whole path")
        return here if os.path.isfile(here) else there

    def _copy(self, needs: Needs, name: str, path: str) -> None:
        is_prefix = re.fullmatch(r"(?![\d.]+$)\w.*", os.path.basename(name))
        for file in self._files_of(path) if is_prefix or os.path.isfile(path) else ():
            own = os.path.join(os.path.dirname(name), os.path.basename(file))
            needs.copied[os.path.normpath(own)] = file

    def _files_of(self, path: str) -> list[str]:
        """A file with its indexes, or the files that a prefix stands for."""
        own = list(_with_other_suffixes(path)) if os.path.isfile(path) else []
        return own + self.named_after(path)


def _with_other_suffixes(path: str) -> Iterator[str]:
    stem = os.path.splitext(path.removesuffix(".gz"))[0]
    return filter(os.path.isfile, (path, *(stem + suffix for suffix in _IN_PLACE_OF_A_SUFFIX)))


def _is_inside(name: str) -> bool:
    return not os.path.isabs(name) and ".." not in Path(name).parts


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []
