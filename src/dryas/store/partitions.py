"""A dataset's partition as a file: Parquet, with the records' form in its metadata, or a pickle."""

import json
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

import cloudpickle
import pyarrow as pa
import pyarrow.parquet as pq

from dryas.columns.batches import Batch, records, sized
from dryas.columns.kinds import NumPyRows
from dryas.columns.row import row_type
from dryas.errors import InputError
from dryas.formats.table import TableReader
from dryas.formats.to_table import arrow_table
from dryas.store.copies import Copies
from dryas.store.documents import VERSION
from dryas.store.encoding import decode, encode, widened
from dryas.store.forms import Form, UnfitError
from dryas.store.manifest import Part
from dryas.store.upload import Upload

_ROW_GROUP = 1 << 18


class Written(NamedTuple):
    part: Part
    form: Form = "none"
    arrow_type: Any = pa.null()
    has_none: bool = False  # as a whole record


def write(
    upload: Upload, schema: Any, allow_pickle: bool, index: int, batches: Iterator[Batch]
) -> list[Batch]:
    """One record, a `Written`. With a `schema`, the records are rows of such a table."""
    block = list(sized(batches if schema is None else arrow_table(batches, schema).to_batches()))
    if not (count := sum(map(len, block))):
        return [[Written(Part("empty"))]]
    try:
        form, array = encode(block)
        content = _parquet(form, array)
        written = Written(Part("parquet"), form, array.type, array.null_count > 0)
    except UnfitError as error:
        if not allow_pickle:
            raise refusal(error) from None
        content, written = cloudpickle.dumps(list(records(block)), 5), Written(Part("pickle"))
    part = Part(written.part.encoding, count, len(content), sha256(content).hexdigest())
    upload.put(index, part, lambda: [content])
    return [[written._replace(part=part)]]


def refusal(error: UnfitError) -> InputError:
    return InputError(
        f"Arrow cannot hold {error}; convert the records with map, or pass allow_pickle=True to "
        "both write_dataset and read_dataset"
    )


def read(copies: Copies) -> Iterator[Batch]:
    match copies.part.encoding:
        case "file":
            yield [row_type(("name", "data"))((copies.part.name, copies.read()))]
        case "pickle":
            yield pickle.loads(copies.read())
        case "parquet":
            file = pq.ParquetFile(pa.BufferReader(copies.read()))
            about = json.loads(file.schema_arrow.metadata[b"dryas"])
            for batch in file.iter_batches(_ROW_GROUP, use_threads=False):
                array = batch.to_struct_array() if about["fields"] else batch.column(0)
                column = decode(about["form"], array)
                yield column.array if isinstance(column, NumPyRows) else column


@dataclass(frozen=True, kw_only=True)
class RowReader(TableReader):
    """For rows of plain values. It decodes only the columns that a query uses."""

    def batches(self, part: Copies) -> Iterator[Any]:
        if part.part.encoding != "empty":
            file = pq.ParquetFile(pa.BufferReader(part.read()))
            for batch in file.iter_batches(_ROW_GROUP, None, self.schema.names, False):
                columns = [widened(batch[each.name], each.type) for each in self.schema]
                yield pa.record_batch(columns, names=self.schema.names)


def _parquet(form: Form, array: Any) -> Any:
    """A record's fields become the file's columns, unless some records are None."""
    has_fields = pa.types.is_struct(array.type) and not array.null_count
    table = pa.Table.from_struct_array(array) if has_fields else pa.table({"value": array})
    about = json.dumps({"version": VERSION, "form": form, "fields": has_fields})
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(table.replace_schema_metadata({"dryas": about}), sink, _ROW_GROUP)
    except pa.ArrowException as error:
        raise UnfitError(f"this in Parquet ({error})") from None
    return sink.getvalue()
