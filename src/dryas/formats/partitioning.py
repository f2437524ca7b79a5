"""Writes Parquet in folders such as `day=1`: a part for each partition and each key in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, BinaryIO

import numpy as np

from dryas.columns.arrow import decoded_type, pa, pc, to_arrow, to_numpy
from dryas.columns.batches import Batch
from dryas.errors import InputError
from dryas.formats.folder_names import as_metadata, folder_for, folders_in, parsed, spelt
from dryas.formats.saving import Saver
from dryas.formats.surveys import Survey
from dryas.formats.writers import ParquetWriter


@dataclass(frozen=True)
class PartitionedWriter(ParquetWriter):
    """A piece has the rows of one key. Its file leaves that key to the names of its folders."""

    keys: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(set(self.keys)) < len(self.keys) or not all(k and type(k) is str for k in self.keys):
            raise InputError(f"partition_by= takes the names of columns, each once: {self.keys}")
        if self.schema is not None:
            self._check(self.schema)

    def split(self, table: Any) -> Iterator[Any]:
        """Each key's rows in their order. Only one such copy is made at a time."""
        numbers = np.zeros(len(table), np.int64)
        for name in filter(table.column_names.__contains__, self.keys):
            coded = pc.dictionary_encode(_as_text(table[name], name).combine_chunks(), "encode")
            numbers = numbers * len(coded.dictionary) + to_numpy(coded.indices)
            numbers = np.unique(numbers, return_inverse=True)[1]  # so that none overflows
        order, table = np.argsort(numbers, kind="stable"), table.combine_chunks()
        for start, stop in pairwise([0, *np.cumsum(np.bincount(numbers))]):
            yield table.take(to_arrow(order[start:stop]))

    def common(self, forms: list[Any]) -> Any:
        if (form := super().common(forms)) is not None and form.names:
            self._check(form)
        return form

    def folder_of(self, piece: Any) -> str:
        keys = self.keys if len(piece) else ()
        return "/".join(folder_for(name, *spelt(piece[name][:1])) for name in keys)

    def can_recover(self, piece: Any) -> bool:
        return set(self.keys) < set(piece.column_names) and super().can_recover(piece)

    def recover(self, file: BinaryIO, form: Any, folder: str) -> Any:
        own = pa.schema(each for each in form if each.name not in self.keys)
        table = super().recover(file, own, folder)
        for name, text in folders_in(f"{folder}/"):
            value = parsed([text], form.field(name).type)[0]
            table = table.append_column(name, pa.repeat(value, len(table)))
        return table.select(form.names)

    def write(self, pieces: Iterable[Any], file: BinaryIO) -> None:
        (piece,) = pieces
        keys = [name for name in self.keys if name in piece.column_names]
        own, fields = piece.drop_columns(keys), list(map(piece.schema.field, keys))
        if len(piece):
            types = pa.schema((each.name, decoded_type(each.type)) for each in fields)
            piece = own.replace_schema_metadata(as_metadata(types))
        else:  # the whole of an empty output, which has no folders
            piece = piece.select([*own.column_names, *keys])
        super().write([piece], file)

    def _check(self, schema: Any) -> None:
        for name in self.keys:
            if name not in schema.names:
                raise InputError(
                    f"partition_by= names {name!r}, but the columns are {schema.names}"
                )
            _as_text(pa.nulls(0, schema.field(name).type), name)
        if len(schema) == len(self.keys):
            raise InputError("partition_by= names every column; leave at least one for the files")


@dataclass(frozen=True)
class PartitionedSaver(Saver):
    writer: PartitionedWriter

    def save_in_task(self, batches: Iterator[Batch]) -> list[Any]:
        return list(map(self._try_to_save, self.writer.split(self.writer.encode(batches))))

    def parts(self, values: Iterable[Any], survey: Survey) -> list[str]:
        names = super().parts(chain.from_iterable(values), survey)
        return names or super().parts([self.writer.encode(iter([]))], survey)


def _as_text(values: Any, name: str) -> Any:
    kinds = "null boolean integer floating decimal string large_string date time timestamp"
    own = decoded_type(values.type)
    if not any(getattr(pa.types, f"is_{each}")(own) for each in kinds.split()):
        raise InputError(
            f"the column {name!r} holds {values.type}, which cannot name a folder; convert it"
        )
    return values.cast(pa.large_string())
