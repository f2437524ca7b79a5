"""Finds the files that a command's words name, and the index files that go with them."""

import os
import re
import shlex
from bisect import bisect_left
from collections.abc import Sequence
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
# Files that merely share a name with a word of the command, as error.log does with `grep error`.
_NO_INDEX = re.compile(r".*\.(log|out|err|txt|[ct]sv|md|gz|zip|py|sh|f(ast)?[aq]|[bs]am)", re.I)
BEFORE_AN_OUTPUT = re.compile(r">+|--?(o|out[-\w]*|pre(fix)?)=?", re.IGNORECASE)
_IN_A_SCRIPT = re.compile(r">+|[^\s\"'`<>|;&()=]+")


@dataclass
class Needs:
    """What a run needs. The keys are the names that the command has for the files."""

    copied: dict[str, str] = field(default_factory=dict)
    in_place: dict[str, str] = field(default_factory=dict)
    file_sets: dict[str, str] = field(default_factory=dict)  # digests of what paths stand for
    passed_over: list[str] = field(default_factory=list)  # named, but perhaps meant for output
    folders: list[str] = field(default_factory=list)  # empty ones, to write in


class Finder:
    """It looks at each folder once, however many runs there are."""

    def __init__(self, sheet: str | None) -> None:
        """Files may lie beside the sheet, as well as in the working folder."""
        self._base, self._listing = os.path.dirname(sheet or ""), cache(_listing)
        self._digest = cache(lambda path: digest_of_set(path, self._named_after))

    def companions(self, path: str) -> list[str]:
        """Such as reads.fa.qual for reads.fa, or ref.1.bt2 for ref."""
        return list(filter(os.path.isfile, self._named_after(path)))

    def in_word(self, needs: Needs, before: str, word: str) -> str:
        """Notes what a word names, and gives it as the program must get it."""
        option, value = _option_and_value(word)
        path, is_output = self.locate(value), BEFORE_AN_OUTPUT.fullmatch(option or before)
        is_meant = not is_output or (os.path.isfile(path) and not self._base)
        if is_meant and not os.path.isabs(value):
            # A script may import its neighbours; but any other file might be overwritten.
            if is_inside(value) and not _is_script(value):
                self._copy(needs, value, path)
            elif self._files_of(path):
                value = path
            if os.path.isdir(path) and is_inside(value) and os.path.normpath(value) != ".":
                needs.passed_over.append(value)
        if os.path.isabs(value) and not value.startswith(_OF_A_PROCESS):
            if digest := self._digest(value):
                needs.file_sets[value] = digest
            if os.path.isfile(value):
                needs.in_place[word] = value
        return option + value

    def in_script(self, needs: Needs, script: str) -> str:
        """As `in_word`. Without a sheet, it copies only what an index shows to be a reference."""
        words = _IN_A_SCRIPT.findall(script)
        outputs = {name for before, name in pairwise(words) if BEFORE_AN_OUTPUT.fullmatch(before)}

        def found(name: str) -> str:
            if name in outputs:
                return name
            if not is_inside(name):
                path = self.in_word(needs, "", name)
                if path != name and shlex.quote(path) != path:
                    raise InputError(
                        f"{path} is not safe inside a script; pass {name} as an argument"
                    )
                return path
            if self._base or self._has_index(self.locate(name)):
                self._copy(needs, name, self.locate(name))
            elif os.path.isfile(name):
                needs.passed_over.append(name)
            return name

        return _IN_A_SCRIPT.sub(lambda word: found(word[0]), script)

    def in_value(self, needs: Needs, value: str) -> str:
        """Of one that names a file: the name of its copy, which mirrors any path from outside."""
        path = self.locate(value := os.path.expanduser(value))
        if _is_script(value):
            return self.in_word(needs, "", path)
        if not is_inside(value) or value.startswith("-"):
            parts = ("_" if part == ".." else part for part in value.lstrip("/").split("/"))
            value = "/".join([".", *parts])
        self._copy(needs, value, path)
        return value

    def add(self, needs: Needs, extras: Sequence[str | os.PathLike[str]]) -> None:
        """Each keeps its path within the working folder; one from elsewhere keeps its own name."""
        for extra in (os.path.expanduser(each) for each in extras):
            for path in self._files_of(extra) or find_files(extra, as_data=False):
                parent = "." if is_inside(extra) else os.path.dirname(os.path.abspath(extra))
                name = os.path.relpath(path, parent)
                name = name if is_inside(name) else os.path.basename(name)  # from a glob
                if needs.copied.setdefault(name, os.path.abspath(path)) != os.path.abspath(path):
                    raise InputError(f"two of a run's files would be named {name}; rename one")

    def locate(self, name: str) -> str:
        here, there = os.path.abspath(name), os.path.abspath(os.path.join(self._base, name))
        if here == there or not self._files_of(there):
            return here
        if os.path.isfile(here) and os.path.isfile(there) and not os.path.samefile(here, there):
            raise InputError(f"{name} could be {here} or {there}; give its whole path")
        return here if os.path.isfile(here) else there

    def _copy(self, needs: Needs, name: str, path: str) -> None:
        for file in self._files_of(path) if os.path.basename(name).strip(".") else ():
            own = os.path.join(os.path.dirname(name), os.path.basename(file))
            needs.copied[os.path.normpath(own)] = file

    def _files_of(self, path: str) -> list[str]:
        """A file with its indexes, or the files of an index that has this prefix."""
        if not os.path.isfile(path):
            return self.companions(path) if self._has_index(path) else []
        stem = os.path.splitext(path.removesuffix(".gz"))[0]
        others = filter(os.path.isfile, (stem + suffix for suffix in _IN_PLACE_OF_A_SUFFIX))
        return [path, *others, *self.companions(path)]

    def _has_index(self, path: str) -> bool:
        return not all(map(_NO_INDEX.fullmatch, self.companions(path)))

    def _named_after(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        first, last = (bisect_left(self._listing(folder), name + mark) for mark in "./")
        return [os.path.join(folder, each) for each in self._listing(folder)[first:last]]


def _is_script(name: str) -> bool:
    return name.lower().endswith(_SCRIPTS)


def with_home(word: str) -> str:
    """As a shell would expand it."""
    option, value = _option_and_value(word)
    return option + os.path.expanduser(value) if value.startswith("~/") else word


def _option_and_value(word: str) -> tuple[str, str]:
    option = re.match(r"[-\w]+=", word)
    return (option[0], word[option.end() :]) if option else ("", word)


def is_inside(name: str) -> bool:
    return not os.path.isabs(name) and ".." not in Path(name).parts


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []
