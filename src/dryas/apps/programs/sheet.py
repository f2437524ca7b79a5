"""A table with a row for each run."""

import os
from collections.abc import Callable
from itertools import chain, filterfalse
from typing import NamedTuple

from dryas.columns.arrow import pa
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import looks_numeric
from dryas.formats.csv_layout import Hints, sniff
from dryas.formats.files import Piece, find_files
from dryas.formats.names import listed
from dryas.formats.signatures import refuse_other_formats


class Sheet(NamedTuple):
    path: str
    columns: list[str]
    rows: list[dict[str, str]]  # as they were typed, without the spaces around them

    def names(self, is_file: Callable[[str], bool]) -> list[str]:
        """Of the runs' folders: the first column's values, or the last part of a file's path."""
        names, column = {}, self.columns[0]
        for number, row in enumerate(self.rows, 1):
            name = os.path.basename(row[column]) if is_file(row[column]) else row[column]
            if not name or "/" in name or name.startswith(".") or len(name.encode()) > 240:
                fault = "cannot name a folder"
            elif name.casefold() in names:
                fault = "names an earlier row's folder too"
            else:
                names[name.casefold()] = name
                continue
            raise InputError(
                f"{self.path}, row {number}: {name!r} {fault}; start the sheet with a column that "
                "gives each row a name of its own"
            )
        return list(names.values())

    def warn_of_missing_files(self, columns: list[str], is_file: Callable[[str], bool]) -> None:
        """In a column where half of the values or more name files."""
        for column in columns:
            values = [row[column] for row in self.rows if row[column]]
            if 0 < len(missing := list(filterfalse(is_file, values))) <= len(values) / 2:
                warn(f"{self.path}: {column!r} names files, but there is no {listed(missing, 3)}")


def read_sheet(name: str | os.PathLike[str], delimiter: str | None, encoding: str) -> Sheet:
    from dryas.formats import csv_blocks

    path, *others = find_files(name)
    if others:
        raise InputError(f"{name} stands for several files; give one sheet")
    refuse_other_formats(path, "CSV, with a header and a row for each run")
    layout, sample = sniff(path, Hints(True, delimiter=delimiter, comment="# ", encoding=encoding))
    if layout is None or not sample:
        raise InputError(f"{path} has no rows; give it a header, and below that a row for each run")
    columns = list(layout.names)
    as_text = dict.fromkeys(range(len(columns)), pa.string())
    with csv_blocks.locating_faults(layout, lambda _: None):
        tables = list(csv_blocks.parse(layout, Piece(path), as_text))
    cells = [[*map(str.strip, row.values())] for table in tables for row in table.to_pylist()]
    if any("\0" in cell for cell in chain(*cells)):
        raise InputError(f"{path} has a null character, which no argument can hold; remove it")
    with_commas = (cell for cell in chain(*cells) if "," in cell and looks_numeric(cell))
    if layout.decimal == "," and (odd := next(with_commas, None)):
        warn(f"{path}: the program gets {odd} as it stands; save decimal points if it needs them")
    return Sheet(path, columns, [dict(zip(columns, row, strict=True)) for row in cells])
