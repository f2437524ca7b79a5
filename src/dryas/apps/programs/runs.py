"""Plans a run for each input file, or for each row of a sheet."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import NamedTuple

from dryas.apps.programs.command import INPUT, NUMBER, Command
from dryas.apps.programs.log import is_in_a_log
from dryas.apps.programs.receipts import RECEIPT
from dryas.apps.programs.references import BEFORE_AN_OUTPUT, Finder, Needs, is_inside, with_home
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
    def __init__(self, command: Command, sheet: Sheet | None) -> None:
        self.finder = Finder(sheet and sheet.path)
        self.common = Needs(in_place={command.typed[0]: command.program})
        self._command, self._keys = command, command.keys_in(*command.typed)
        words = [command.typed[0]]  # with what they name elsewhere made absolute
        for before, word in pairwise(command.typed):
            words.append(self._found(self.common, before, word, with_home(word)))
            folder = os.path.dirname(word.partition("{")[0])  # as in sorted/{.}.bam
            if command.keys_in(word) and is_inside(folder) and os.path.isdir(folder):
                self.common.folders.append(folder)
        self._command = replace(command, typed=tuple(words))

    def for_files(self, files: Paths, output: Path) -> Iterator[Run]:
        @cache
        def holds_results(folder: Path) -> bool:
            return output in folder.parents and (
                (folder / RECEIPT).exists() or holds_results(folder.parent)
            )

        if url := next(filter(is_url, found := find_files(files, as_data=False)), None):
            raise InputError(f"{url} is a URL, but a program needs a file; download it first")
        found = list(filterfalse(is_in_a_log, dict.fromkeys(found)))
        paths = [path for path in found if not holds_results(Path(path).parent)]
        if not paths:
            raise InputError(f"every input is an earlier result in {output}; choose another folder")
        names = [os.path.basename(path) for path in paths]
        if len(set(names)) < len(names):  # as in samples/*/reads.fa
            common = os.path.commonpath(paths)
            names = [os.path.relpath(path, common) for path in paths]
        is_recorded = not self._command.is_of_version_1
        for number, (name, path) in enumerate(zip(names, paths, strict=True), 1):
            values = self._used({INPUT: os.path.basename(path), NUMBER: str(number)})
            words = [self._command.filled(word, values) for word in self._command.typed]
            beside = {os.path.basename(each): each for each in self.finder.companions(path)}
            yield Run(name, words, values if is_recorded else {}, Needs(beside), path)

    def for_rows(self, sheet: Sheet) -> Iterator[Run]:
        """A value may name a file, or be a part of a file's name."""
        command, locate = self._command, self.finder.locate
        is_file = cache(lambda value: os.path.isfile(locate(os.path.expanduser(value))))
        inputs = (
            w for before, w in pairwise(command.typed) if not BEFORE_AN_OUTPUT.fullmatch(before)
        )
        columns = sorted(command.keys_in(*inputs) - {NUMBER})
        sheet.warn_of_missing_files(columns, is_file)
        for number, (name, row) in enumerate(zip(sheet.names(is_file), sheet.rows, strict=True), 1):
            values, needs = self._used(row | {NUMBER: str(number)}), Needs()
            copies = {c: self.finder.in_value(needs, row[c]) for c in columns if is_file(row[c])}
            words = [command.typed[0]]
            for word in command.typed[1:]:
                filled = command.filled(word, values | copies)
                words.append(
                    word if filled == word else self._found(needs, words[-1], word, filled)
                )
            yield Run(name, words, values, needs)

    def _found(self, needs: Needs, before: str, typed: str, word: str) -> str:
        if typed == self._command.script:
            word = self.finder.in_script(needs, word)
        return self.finder.in_word(needs, before, word)

    def _used(self, values: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in values.items() if key in self._keys}
