"""The formats that a query can write.

Tasks encode their partitions as pieces. A piece's form is its columns and their types, and all of
an output's pieces are conformed to one form before they are written.
"""

import csv
import datetime as dt
import json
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
from dryas.columns.batches import Batch, records, to_array
from dryas.columns.kinds import Column, Numbers, NumPyRows
from dryas.errors import InputError
from dryas.formats.cells import SCALARS, whole_text
from dryas.formats.names import as_plain_text, quoted
from dryas.formats.npy import write_header
from dryas.formats.to_table import arrow_table, columns_of, common_schema, conformed, plain
from dryas.system.spool import Spool

_ROW_GROUP = 1 << 17  # rows, at the least
_MARK = re.compile(r"[,;|\t]|^\s*[^\w\s'=+@-]")
_MANY_ROWS = 1 << 10  # which repay the calls to Arrow
# Their text may start with a minus, but none of it is the user's. That is not so of a subclass.
_NEVER_TEXT = {type(None), bool, int, float, complex, Decimal, Fraction, dt.timedelta}
_PLAIN_TYPES = (
    *("null", "bool", "int", "uint", "float", "double", "decimal128", "string", "large_string"),
    *("binary", "large_binary", "date32", "time64", "duration", "timestamp[us", "timestamp[ns"),
)


class Writer:
    suffix = ".txt"  # of the files in a folder
    encodes_in_python = True
    has_forms = False  # in which its pieces may differ

    def encode(self, batches: Iterator[Batch]) -> Any:
        """One partition's piece of the output."""
        lines = [
            f"{each}" if type(each) in SCALARS else whole_text(each, format)
            for each in records(batches)
        ]
        return "\n".join([*lines, ""]).encode()

    def agreed(self, pieces: Iterator[Any]) -> Iterator[Any]:
        """The same pieces, with the same columns and types."""
        if not self.has_forms:
            return pieces
        forms, spool = [], Spool()
        for piece in pieces:
            forms.append(self.form_of(piece))
            spool.add(piece)
        form = self.common(forms)
        return (self.conformed(piece, form) for piece in spool)

    def form_of(self, piece: Any) -> Any:
        return None

    def common(self, forms: list[Any]) -> Any:
        return None

    def conformed(self, piece: Any, form: Any) -> Any:
        """As `write` takes it."""
        return piece

    def can_recover(self, piece: Any) -> bool:
        """Whether a file of this piece alone has a form, and loses nothing that another needs."""
        return True

    def folder_of(self, piece: Any) -> str:
        """Within a folder of parts, for a piece that has been conformed."""
        return ""

    def recover(self, file: BinaryIO, form: Any, folder: str) -> Any:
        """The piece from which such a file was written."""
        raise NotImplementedError

    def write(self, pieces: Iterable[Any], file: BinaryIO) -> None:
        file.writelines(pieces)


class JsonLinesWriter(Writer):
    suffix = ".jsonl"

    def encode(self, batches: Iterator[Batch]) -> bytes:
        dump = json.JSONEncoder(ensure_ascii=False, default=_for_json).encode
        return "".join([f"{dump(plain(record))}\n" for record in records(batches)]).encode()


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dt.date | dt.time | Decimal):
        return str(value) if isinstance(value, Decimal) else value.isoformat()
    raise InputError(f"JSON cannot hold a {type(value).__name__}; convert it with map first")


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


@dataclass(frozen=True)
class ParquetWriter(Writer):
    schema: Any  # where it is known beforehand
    suffix = ".parquet"
    encodes_in_python = False

    def encode(self, batches: Iterator[Batch]) -> Any:
        return arrow_table(batches, self.schema)

    @property
    def has_forms(self) -> bool:  # type: ignore[override]
        return self.schema is None

    def form_of(self, piece: Any) -> Any:
        return piece.schema if self.has_forms else None

    def common(self, forms: list[Any]) -> Any:
        return common_schema(forms) if self.has_forms else None

    def conformed(self, piece: Any, form: Any) -> Any:
        if not self.has_forms:
            return piece
        return conformed(piece, form) if len(piece) else form.empty_table()

    def can_recover(self, piece: Any) -> bool:
        return not self.has_forms or _comes_back(pa.struct(piece.schema))

    def recover(self, file: BinaryIO, form: Any, folder: str) -> Any:
        import pyarrow.parquet as pq

        return pq.ParquetFile(pa.BufferReader(file.read())).read(use_threads=False).cast(form)

    def write(self, pieces: Iterable[Any], file: BinaryIO) -> None:
        import pyarrow.parquet as pq

        tables = iter(pieces)
        pending = [next(tables)]
        with pq.ParquetWriter(file, pending[0].schema) as writer:
            for table in tables:
                if sum(map(len, pending)) >= _ROW_GROUP:
                    writer.write_table(_in_one_piece(pending))
                    pending = []
                pending.append(table)
            writer.write_table(_in_one_piece(pending))


def _comes_back(kind: Any) -> bool:
    """Whether Parquet surely gives back just what it got. A dictionary, for one, it may not."""
    if pa.types.is_struct(kind) or pa.types.is_list(kind) or pa.types.is_large_list(kind):
        members = [kind.field(index).type for index in range(kind.num_fields)]
        return bool(members) and all(map(_comes_back, members))
    return str(kind).startswith(_PLAIN_TYPES)


def _in_one_piece(tables: list[Any]) -> Any:
    """Pages would follow the batches, whose borders depend on when a function was compiled."""
    return pa.concat_tables(tables).combine_chunks()


class NpyWriter(Writer):
    """A form is the set of its arrays' types, and that of their rows' shapes."""

    suffix = ".npy"
    has_forms = True
    encodes_in_python = False

    def encode(self, batches: Iterator[Batch]) -> list[Any]:
        arrays = (to_array(list(b) if isinstance(b, Iterator) else b) for b in batches)
        return [array for array in arrays if len(array)]

    def form_of(self, piece: Any) -> tuple[set[Any], set[Any]]:
        return {array.dtype for array in piece}, {array.shape[1:] for array in piece}

    def common(self, forms: list[Any]) -> tuple[set[Any], set[Any]]:
        dtypes, shapes = (set[Any]().union(*each) for each in zip(*forms, strict=True))
        if len(shapes) > 1 or not all(map(_is_for_npy, dtypes)):
            raise InputError("write_npy needs numbers, or arrays of one shape; try write_parquet")
        return {np.result_type(*dtypes or [float])}, shapes or {()}

    def conformed(self, piece: Any, form: Any) -> Any:
        (dtype,), (shape,) = form
        return np.concatenate([np.empty((0, *shape), dtype), *piece])

    def can_recover(self, piece: Any) -> bool:
        dtypes, shapes = self.form_of(piece)
        are_plain = all(type(each) is np.ndarray and _is_for_npy(each.dtype) for each in piece)
        return are_plain and len(dtypes) == len(shapes) == 1

    def recover(self, file: BinaryIO, form: Any, folder: str) -> list[Any]:
        return [np.load(file, max_header_size=1 << 16)]

    def write(self, pieces: Iterable[Any], file: BinaryIO) -> None:
        """NumPy pads a header so that it keeps its size as the number of rows grows."""
        rows = 0
        for array in pieces:
            if not file.tell():
                write_header(file, array.dtype, array.shape)
            file.write(array.tobytes())
            rows += len(array)
        file.seek(0)
        write_header(file, array.dtype, (rows, *array.shape[1:]))


def _is_for_npy(dtype: np.dtype[Any]) -> bool:
    return not dtype.hasobject and dtype.kind not in "US"
