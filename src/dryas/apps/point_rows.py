"""The whole rows that points were taken from, with their text and ids."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import dryas
from dryas.apps import point_text
from dryas.apps.foreign import fields_as_table, is_table, table_of, unmasked
from dryas.apps.point_files import format_of
from dryas.columns.arrow import pa, pc
from dryas.formats.csv_layout import Hints
from dryas.formats.files import find_files, is_paths
from dryas.formats.names import numbered

_ROWS_A_PARTITION = 1 << 16


def rows_of(source: Any, hints: Hints, names: Sequence[str] = ()) -> dryas.Query[Any]:
    """A `Row` for each point. Text is kept as it was typed. `names` are for columns without any."""
    if is_paths(source):
        first, *others = (_of_file(path, hints, names) for path in find_files(source))
        return first.concat(*others) if others else first
    if isinstance(source, dryas.Query):
        return _named(source, names)
    source = fields_as_table(unmasked(source))
    if hasattr(source, "iloc"):
        frame = source.to_frame() if source.ndim == 1 else source
        is_labelled = frame.index.name or not frame.index.equals(frame.reset_index(drop=True).index)
        source = frame.reset_index(allow_duplicates=True) if is_labelled else frame
    elif isinstance(source, list | tuple) and hasattr(source[0], "_asdict"):
        source = pa.table(list(map(list, zip(*source, strict=True))), names or source[0]._fields)
    partitions = 1 + len(source) // _ROWS_A_PARTITION
    if is_table(source):
        return dryas.from_arrow(table_of(source), partitions=partitions)
    return _named(dryas.from_numpy(np.asarray(source), partitions=partitions), names)


def _of_file(path: str, hints: Hints, names: Sequence[str]) -> dryas.Query[Any]:
    if format_of(path) != "text":
        read = dryas.read_npy if format_of(path) == "npy" else dryas.read_parquet
        return _named(read(path), names)
    layout, numeric = point_text.describe(path, hints, are_chosen=True)
    as_points_are = hints._replace(comment=point_text.COMMENT)._asdict()
    rows = dryas.read_csv(path, types=dict.fromkeys(layout.names, str), nulls=[], **as_points_are)
    own = layout.names if layout.has_header or len(names) != len(layout.names) else names
    return rows.map_batches(partial(_tidied, own, numeric, layout.decimal), releases_gil=True)


def _named(rows: dryas.Query[Any], names: Sequence[str]) -> dryas.Query[Any]:
    def as_table(batch: Any) -> Any:
        if not isinstance(batch, np.ndarray):
            return batch
        columns = list(batch.reshape(len(batch), -1).astype(batch.dtype.newbyteorder("=")).T)
        return pa.record_batch(columns, names=list(names) or numbered(len(columns)))

    return rows.map_batches(as_table, releases_gil=True)


def _tidied(names: Sequence[str], numeric: list[bool], decimal: str, batch: Any) -> Any:
    """Numbers lose the spaces around them, and get a decimal point."""
    columns = [
        pc.replace_substring(pc.utf8_trim_whitespace(column), decimal, ".")
        if is_numeric
        else column
        for column, is_numeric in zip(batch.columns, numeric, strict=True)
    ]
    return pa.record_batch(columns, names=list(names))
