"""A table with a row for each run."""

import os
from typing import NamedTuple

import dryas
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import looks_numeric
from dryas.formats.csv_layout import Hints, sniff
from dryas.formats.files import find_files
from dryas.formats.signatures import refuse_other_formats


class Sheet(NamedTuple):
    path: str
    columns: list[str]
    rows: list[dict[str, str]]  # as they were typed, without the spaces around them

    def folder_names(self, files: list[bool]) -> list[str]:
        """The first column's values; of those that are `files`, the last part."""
        names, column = {}, self.columns[0]
        for number, (row, is_file) in enumerate(zip(self.rows, files, strict=True), 1):
            name = os.path.basename(row[column]) if is_file else row[column]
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


def read_sheet(name: str | os.PathLike[str]) -> Sheet:
    path, *others = find_files(name)
    if others:
        raise InputError(f"{name} stands for several files; give one sheet")
    refuse_other_formats(path, "CSV, with a header and a row for each run")
    layout, sample = sniff(path, Hints(header=True, comment="# "))
    if layout is None or not sample:
        raise InputError(f"{path} has no rows; give it a header, and below that a row for each run")
    as_text = dict.fromkeys(layout.names, str)
    table = dryas.read_csv(path, comment="# ", keep_blank_rows=False, types=as_text, nulls=[])
    columns = [name.strip() for name in layout.names]
    rows = [dict(zip(columns, map(str.strip, row), strict=True)) for row in table.collect()]
    cells = (cell for row in rows for cell in row.values())
    if any("\0" in cell for row in rows for cell in row.values()):
        raise InputError(f"{path} has a null character, which no argument can hold; remove it")
    if layout.decimal == "," and (
        odd := next((c for c in cells if "," in c and looks_numeric(c)), "")
    ):
        warn(f"{path}: the program gets {odd} as it stands; save decimal points if it needs them")
    return Sheet(path, columns, rows)
