"""What every writer does, and those of text, JSON Lines, Parquet and `.npy`.

Tasks encode their partitions as pieces. A piece's form is its columns and their types, and all of
an output's pieces are conformed to one form before they are written.
"""

import datetime as dt
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, BinaryIO

import numpy as np

from dryas.columns.arrow import pa
from dryas.columns.batches import Batch, records, to_array
from dryas.errors import InputError
from dryas.formats.cells import SCALARS, whole_text
from dryas.formats.npy import write_header
from dryas.formats.to_table import arrow_table, common_schema, conformed, plain
from dryas.system.spool import Spool

_ROW_GROUP = 1 << 17  # rows, at the least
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
        try:
            writer = pq.ParquetWriter(file, pending[0].schema)
        except pa.ArrowNotImplementedError as error:  # as for a column of empty dicts
            raise InputError(f"Parquet cannot hold a column ({error}); leave it out") from None
        with writer:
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
