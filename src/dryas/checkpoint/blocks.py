"""A block in terms that every release can read: arrays, Arrow's own format, and plain lists."""

from typing import Any

import numpy as np

from dryas.columns.arrow import Arrow, opened, pa
from dryas.columns.batches import SizedBatch, Zipped, column_of, is_arrow
from dryas.columns.kinds import Numbers, NumPyRows
from dryas.columns.records import Records, Shape
from dryas.columns.row import Row

_PLAIN = {"row": Row, "tuple": tuple, "list": list, "dict": dict}


def portable(batch: SizedBatch) -> tuple[Any, ...]:
    match batch:
        case np.ndarray():
            return "ndarray", batch
        case Numbers() | NumPyRows():
            return "numbers" if isinstance(batch, Numbers) else "rows", batch.array
        case Zipped():
            return "zipped", portable(batch.left), portable(batch.right)
        case Arrow():
            return "column", _stream(pa.record_batch({"value": batch.array}))
        case Records():
            shape = batch.shape
            cls = next((name for name, each in _PLAIN.items() if each is shape.cls), shape.cls)
            return "records", cls, shape.names, list(map(portable, batch.stored)), len(batch)
    if is_arrow(batch) and hasattr(batch, "num_columns"):
        return "table", _stream(batch)
    if is_arrow(batch):
        return "array", _stream(pa.record_batch({"value": batch}))
    return "values", list(batch)


def restored(kind: str, *content: Any) -> Any:
    match kind:
        case "numbers" | "rows":
            return (Numbers if kind == "numbers" else NumPyRows)(*content)
        case "zipped":
            return Zipped(*(restored(*side) for side in content))
        case "records":
            cls, names, fields, length = content
            columns = [column_of(restored(*field)) for field in fields]
            return Records(Shape(_PLAIN.get(cls, cls), names), columns, length)
        case "table" | "array" | "column":
            table = pa.ipc.open_stream(content[0]).read_next_batch()
            return table if kind == "table" else table[0] if kind == "array" else opened(table[0])
    return content[0]


def _stream(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_batch(table)
    return bytes(sink.getvalue())
