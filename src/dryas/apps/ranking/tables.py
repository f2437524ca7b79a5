"""Takes edges from two columns of a table, and weights from a third."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any, TypeAlias

import dryas
from dryas.apps.ranking.readers.description import (
    COLUMN_NAMES,
    GraphFile,
    GraphHints,
    name_both_ends,
    plain_name,
    warn_of_unused_weights,
)
from dryas.apps.ranking.readers.edges import BadEdgeError, Edges, from_columns
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import as_float, count_up
from dryas.formats.csv_layout import Layout, sniff
from dryas.formats.names import find_column

TableEdges: TypeAlias = tuple[dryas.Query[Edges], str]  # with how they were read


def read_table(file: GraphFile, how: GraphHints) -> TableEdges:
    assert file.table is not None
    layout, _ = sniff(file.path, file.table)
    assert layout is not None
    chosen = _choose(layout.names, file.path, how)
    types = {name: float if name in chosen[2:] else str for name in layout.names}
    rows = dryas.read_csv(file.path, types=types, nulls=["", "\\N"], **file.table._asdict())
    return _edges(rows, chosen, file.path, layout)


def table_edges(rows: dryas.Query[Any], where: str, how: GraphHints) -> TableEdges:
    if not (head := rows.take(1)):
        raise InputError(f"{where} holds no edges")
    names = list(head[0] if isinstance(head[0], dict) else head[0]._asdict())
    if len(names) > 2 and not (how.columns or how.format or name_both_ends(names)):
        _refuse_matrix(names, rows.take(len(names) + 1), where)
    return _edges(rows, _choose(names, where, how), where, None)


def _refuse_matrix(names: list[str], rows: list[Any], where: str) -> None:
    """Its rows are numbered as its columns are, or have their names in a first or last column."""
    cells = [list(map(str, row.values() if isinstance(row, dict) else row)) for row in rows]
    is_labelled = len(rows) == len(names) - 1 > 2 and any(
        {row[at] for row in cells} == set(names) - {names[at]} for at in (0, -1)
    )
    if is_labelled or (len(rows) == len(names) > 3 and count_up(names)):
        raise InputError(
            f"{where} looks like an adjacency matrix; give it as a data frame or a list of edges, "
            "or pass --format edges if each row is an edge"
        )


def _edges(
    rows: dryas.Query[Any], chosen: list[str], where: str, layout: Layout | None
) -> TableEdges:
    edges = rows.map_batches(partial(_from_batch, chosen, where, layout), releases_gil=True)
    weights = "".join(f", weighted by {name}" for name in chosen[2:])
    return edges, f"edges from {chosen[0]} to {chosen[1]}{weights}"


def _choose(names: Sequence[str], where: str, how: GraphHints) -> list[str]:
    """Source, target and any weight: as asked, or by their names, or else in their order."""
    if how.columns is not None:
        if len(how.columns) not in (2, 2 + how.weighted):
            raise InputError("columns names a source and a target, and with weighted a weight")
        named = [names[find_column(where, names, str(each))] for each in how.columns]
        unused = [n for n in names if plain_name(n) in COLUMN_NAMES[2] and n not in named]
        if unused and how.weighted and len(named) == 2:
            warn(f"{where}: the column {unused[0]!r} is not used; add it to --columns")
        return named
    rest = [name for name in names if plain_name(name) not in ("", "unnamed0")]  # pandas' index
    if len(rest) < 2:
        raise InputError(f"{where} has one column, but an edge needs a source and a target")
    known = [next((n for n in rest if plain_name(n) in usual), None) for usual in COLUMN_NAMES]
    others = (name for name in rest if name not in known)
    chosen = [name or next(others, None) for name in known[: 2 + how.weighted]]
    if None in chosen[:2]:
        raise InputError(f"{where} has the columns {', '.join(names)}; name two with --columns")
    if known[2] and not how.weighted:
        warn_of_unused_weights(f"{where}: the column {known[2]!r}")
    if (
        len(rest) > 2
        and not known[0]
        and plain_name(chosen[0] or "") in ("id", "index", "edge", "edgeid")
    ):
        warn(f"{where}: edges are read from {chosen[0]} to {chosen[1]}; name others with --columns")
    return [name for name in chosen if name is not None]


def _from_batch(chosen: list[str], where: str, layout: Layout | None, batch: Any) -> list[Edges]:
    try:
        return [from_columns(*map(batch.column, chosen))]
    except BadEdgeError as error:
        row = {name: batch.column(name)[error.row].as_py() for name in chosen}
        line = layout and _first_bad_line(layout, chosen)
        place = f"line {line}" if line else f"in the row {row}"
        raise InputError(f"{where}, {place}: {error}; correct the row, or remove it") from None


def _first_bad_line(layout: Layout, chosen: list[str]) -> int | None:
    from dryas.formats.csv_blocks import rows_of

    positions = list(map(layout.names.index, chosen))
    for number, cells in rows_of(layout):
        own = [cells[position] for position in positions]
        if "" in own or "\\N" in own or not all(0 <= as_float(w) < inf for w in own[2:]):
            return number
    return None
