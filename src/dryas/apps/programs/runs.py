"""Plans a run for each input file, or for each row of a sheet."""

import os
import shlex
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dryas.apps.programs.command import INPUT, NUMBER, Command
from dryas.apps.programs.receipts import RECEIPT
from dryas.apps.programs.references import Finder, Needs
from dryas.apps.programs.sheet import Sheet
from dryas.errors import InputError
from dryas.formats.files import Paths, find_files, is_url


class Run(NamedTuple):
    name: str  # of its output folder
    words: list[str]  # the program's name as it was typed, and its arguments
    values: dict[str, str]  # of the placeholders, for its record
    needs: Needs  # beyond those of every run
    input: str | None = None

    @property
    def line(self) -> str:
        return shlex.join(self.words)


class Planner:
    def __init__(self, command: Command) -> None:
        self.finder, self.common = Finder(), Needs(in_place={command.typed[0]: command.program})
        self._command, self._words = command, [command.typed[0]]
        for before, word in pairwise(command.typed):
            self._words.append(self.finder.in_word(self.common, before, word))

    def for_files(self, files: Paths, output: Path) -> Iterator[Run]:
        @cache
        def holds_results(folder: Path) -> bool:
            return output in folder.parents and (
                (folder / RECEIPT).exists() or holds_results(folder.parent)
            )

        if url := next(filter(is_url, found := find_files(files, as_data=False)), None):
            raise InputError(f"{url} is a URL, but a program needs a file; download it first")
        paths = [path for path in dict.fromkeys(found) if not holds_results(Path(path).parent)]
        if not paths:
            raise InputError(f"every input is an earlier result in {output}; choose another folder")
        names = [os.path.basename(path) for path in paths]
        if len(set(names)) < len(names):  # as in samples/*/reads.fa
            common = os.path.commonpath(paths)
            names = [os.path.relpath(path, common) for path in paths]
        is_recorded = not self._command.is_of_version_1
        for number, (name, path) in enumerate(zip(names, paths, strict=True), 1):
            values = self._used({INPUT: os.path.basename(path), NUMBER: str(number)})
            words = [self._command.filled(word, values) for word in self._words]
            beside = {os.path.basename(each): each for each in self.finder.named_after(path)}
            yield Run(name, words, values if is_recorded else {}, Needs(beside), path)

    def for_rows(self, sheet: Sheet) -> Iterator[Run]:
        """A value may be a file, or a part of a file's name, here or beside the sheet."""
        base, finder = os.path.dirname(sheet.path), self.finder

        def is_file(value: str) -> bool:
            return os.path.isfile(finder.locate(os.path.expanduser(value), base))

        names = sheet.folder_names([is_file(row[sheet.columns[0]]) for row in sheet.rows])
        for number, (name, row) in enumerate(zip(names, sheet.rows, strict=True), 1):
            values, needs = self._used(row | {NUMBER: str(number)}), Needs()
            found = {
                key: finder.in_word(needs, "", f"./{value}" if value[0] == "-" else value, base)
                for key, value in values.items()
                if key != NUMBER and is_file(value)
            }
            words = self._words[:1]
            for word in self._words[1:]:
                if self._command.has_placeholder(word):
                    filled = self._command.filled(word, values | found)
                    word = finder.in_word(needs, words[-1], filled, base)
                words.append(word)
            yield Run(name, words, values, needs)

    def _used(self, values: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in values.items() if key in self._command.keys.values()}
