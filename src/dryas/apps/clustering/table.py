"""Writes the input's rows, each with its cluster and its distance from that center."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dryas
from dryas.apps.clustering.dataset import Dataset
from dryas.apps.clustering.lloyd import distances_from
from dryas.apps.outputs import partitions_for_rows
from dryas.apps.point_columns import ADDED
from dryas.apps.point_files import format_of
from dryas.apps.point_tables import text_as_numbers
from dryas.columns.arrow import nulled, pa, pc, to_arrow
from dryas.errors import warn
from dryas.formats.names import each_once
from dryas.formats.stamps import require_unchanged
from dryas.kernels.nearest import Floats, Labels

_CODE = r"^\s*[-+]?(0\d|\d{16,}\s*$)"  # such as 007, or an id that a float would round


def write_table(
    path: Path, rows: dryas.Query[Any], data: Dataset, centers: Floats, labels: Labels
) -> None:
    names, files = data.points.columns.names, data.points.files
    for name in filter(names.__contains__, ADDED):
        new = each_once([*names, name])[-1]
        warn(f"the input has a column {name!r} already, so the table's own is named {new!r}")
    is_parquet, types = format_of(str(path)) == "parquet", {}
    if is_parquet and any(format_of(file) == "text" for file in files):
        types = _types_of_numbers(rows, data.points.columns.chosen_names)
    distances = data.for_each_row(distances_from(data, centers))
    added = dryas.from_numpy(np.c_[labels, distances], partitions=partitions_for_rows(len(labels)))
    pairs = rows.zip(added)
    whole = pairs.map_batches(partial(_with_clusters, types), releases_gil=True)
    (whole.write_parquet if is_parquet else whole.write_csv)(path)
    require_unchanged(files)


def _types_of_numbers(rows: dryas.Query[Any], coordinates: Sequence[str]) -> dict[str, str]:
    """For each column of text that holds nothing but numbers."""
    found: dict[str, set[str]] = {}
    for name, kind in rows.map_batches(_kinds, releases_gil=True).collect():
        found.setdefault(name, set()).add(kind)
    return {
        name: "int64" if kinds - {"null"} == {"int64"} else "double"
        for name, kinds in found.items()
        if name in coordinates or not ("string" in kinds or kinds == {"null"})
    }


def _kinds(batch: Any) -> list[tuple[str, str]]:
    def kind_of(cells: Any) -> str:
        if (
            "string" not in str(cells.type)
            or pc.any(pc.match_substring_regex(cells, _CODE)).as_py()
        ):
            return "string"
        try:
            present = cells.filter(text_as_numbers(cells).is_valid())
        except pa.ArrowInvalid:
            return "string"
        are_whole = pc.all(pc.match_substring_regex(present, r"^\s*-?\d+\s*$")).as_py()
        return "null" if not len(present) else "int64" if are_whole else "double"

    return list(zip(batch.schema.names, map(kind_of, batch.columns), strict=True))


def _with_clusters(types: dict[str, str], both: tuple[Any, Any]) -> Any:
    rows, (labels, distances) = both[0], both[1].T
    columns = [
        text_as_numbers(cells).cast(types[name])
        if name in types and "string" in str(cells.type)
        else cells
        for name, cells in zip(rows.schema.names, rows.columns, strict=True)
    ]
    added, is_left_out = (labels.astype(np.int32), distances), to_arrow(labels < 0)
    columns += (nulled(to_arrow(each), is_left_out) for each in added)
    return pa.record_batch(columns, names=each_once([*rows.schema.names, *ADDED]))
