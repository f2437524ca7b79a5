"""Writes CSV and TSV that read back equal, and in which no text is a formula."""

import csv
import datetime as dt
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import encoded, pa, pc, text_buffers, to_arrow
from dryas.columns.batches import Batch
from dryas.columns.kinds import Column, Numbers, NumPyRows
from dryas.formats.cells import whole_text
from dryas.formats.names import as_plain_text, quoted
from dryas.formats.to_table import columns_of
from dryas.formats.writers import Writer

_MARK = re.compile(r"[,;|\t]|^\s*[^\w\s'=+@-]")
_MANY_ROWS = 1 << 10  # which repay the calls to Arrow
# Their text may start with a minus, but none of it is the user's. That is not so of a subclass.
_NEVER_TEXT = {type(None), bool, int, float, complex, Decimal, Fraction, dt.timedelta}


@dataclass(frozen=True)
class CsvWriter(Writer):
    """A piece is the names of its columns, and its rows."""

    schema: Any  # where it is known beforehand
    delimiter: str
    escape_formulas: bool
    suffix = ".csv"
    has_forms = True

    @property
    def encodes_in_python(self) -> bool:  # type: ignore[override]
        return self.schema is None or any(
            each.nullable or each.type not in (pa.int64(), pa.float64()) for each in self.schema
        )

    def encode(self, batches: Iterator[Batch]) -> list[tuple[list[str], bytes]]:
        piece = []
        for columns in filter(None, map(columns_of, batches)):
            if text := self._encoded(list(columns.values())):
                piece.append((list(columns), text))
        return piece

    def form_of(self, piece: Any) -> list[str]:
        return self.common([names for names, _ in piece])

    def common(self, forms: list[list[str]]) -> list[str]:
        return list(dict.fromkeys(chain(self.schema.names if self.schema else (), *forms)))

    def conformed(self, piece: Any, form: list[str]) -> tuple[list[str], list[bytes]]:
        return form, [self._aligned(names, text, form) for names, text in piece]

    def can_recover(self, piece: Any) -> bool:
        return bool(header := self.form_of(piece)) and all(names == header for names, _ in piece)

    def recover(self, file: BinaryIO, form: list[str], folder: str) -> Any:
        file.seek(len(self._header(form)))
        return [(form, file.read())]

    def write(self, pieces: Iterable[Any], file: BinaryIO) -> None:
        for index, (header, texts) in enumerate(pieces):
            if header and not index:
                file.write(self._header(header))
            file.writelines(texts)

    def _header(self, names: list[str]) -> bytes:
        """Quotes show a reader that the marks in a name are no delimiters, and start no remark."""
        if not any(map(_MARK.search, names)):
            return self._lines([self._escaped(names)])
        cells = map(quoted, self._escaped(names))
        return f"{self.delimiter.join(cells)}\n".encode()

    def _encoded(self, columns: list[Column]) -> bytes:
        arrays = [c.array for c in columns if isinstance(c, Numbers | NumPyRows)]
        are_plain = all(each.ndim == 1 and each.dtype in (np.int64, np.float64) for each in arrays)
        if len(arrays) == len(columns) and are_plain and len(arrays[0]) >= _MANY_ROWS:
            return _number_lines(arrays, self.delimiter)
        cells = [c if isinstance(c, Numbers) else self._escaped(c) for c in columns]
        return self._lines(zip(*cells, strict=True))

    def _escaped(self, cells: Iterable[Any]) -> Iterable[Any]:
        if (
            isinstance(cells, NumPyRows)
            and cells.array.ndim == 1
            and cells.array.dtype.kind in "biufcmM"
        ):
            return cells
        text_of = _inert_text if self.escape_formulas else _raw_text
        return [cell if type(cell) in _NEVER_TEXT else text_of(cell) for cell in cells]

    def _aligned(self, names: list[str], text: bytes, header: list[str]) -> bytes:
        """The `csv` module would not read a long cell, and its limit is the whole program's."""
        if names == header:
            return text
        pattern = f'(?:"([^"]*+(?:""[^"]*+)*+)"|([^{self.delimiter}\n]*))[{self.delimiter}\n]'
        cells = (
            bare or quoted.replace('""', '"') for quoted, bare in re.findall(pattern, text.decode())
        )
        rows = (
            dict(zip(names, row, strict=True)) for row in zip(*[cells] * len(names), strict=True)
        )
        return self._lines(map(row.get, header) for row in rows)

    def _lines(self, rows: Iterable[Iterable[Any]]) -> bytes:
        lines: list[str] = []
        # It quotes only the line breaks that are in its own terminator, so that has both.
        csv.writer(SimpleNamespace(write=lines.append), delimiter=self.delimiter).writerows(rows)
        return "".join([f"{self._unmistakable(line[:-2])}\n" for line in lines]).encode()

    def _unmistakable(self, line: str) -> str:
        """Readers skip a blank row, and look for another delimiter in a lone column."""
        first, delimiter, rest = line.partition(self.delimiter)
        is_blank = not line.strip(f"{self.delimiter} \t")
        is_alone = not delimiter and '"' not in line and re.search(r"[;|,\s]", line)
        return f'"{first}"{delimiter}{rest}' if is_blank or is_alone else line


def _raw_text(value: Any) -> str:
    return value if isinstance(value, str) else whole_text(value)


def _inert_text(value: Any) -> str:
    """What `csv` would write for a value, as text that no spreadsheet runs."""
    if isinstance(value, str):
        return as_plain_text(value)
    text = whole_text(value)
    return text if isinstance(value, np.number | dt.timedelta) else as_plain_text(text)


def _number_lines(columns: list[NDArray[Any]], delimiter: str) -> bytes:
    """Columns of int64 or float64, spelt as Python spells them, at Arrow's speed."""
    between, end, nothing = encoded([delimiter, "\n", ""])
    rows = pc.binary_join_element_wise(*map(_spelt, columns), between)
    return text_buffers(pc.binary_join_element_wise(rows, nothing, end))[1].tobytes()


def _spelt(values: NDArray[Any]) -> Any:
    text = to_arrow(values).cast(pa.large_string())
    if values.dtype.kind != "f":
        return text
    # Both give the shortest digits, but Arrow writes 1 for 1.0, 1e-7 for 1e-07, and chooses an
    # exponent at other sizes.
    with np.errstate(invalid="ignore"):
        size = np.abs(values)
        is_unlike = (np.trunc(size) == size) | ~(size < 1e10) | ((size >= 1e-6) & (size < 1e-4))
        is_short = (size >= 1e-9) & (size < 1e-6)
    if is_short.any():
        text = pc.if_else(to_arrow(is_short), pc.replace_substring(text, "e-", "e-0"), text)
    in_python = encoded(list(map(repr, values[is_unlike].tolist())))
    return pc.replace_with_mask(text, to_arrow(is_unlike), in_python)
