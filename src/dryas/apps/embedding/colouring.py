"""What a map is coloured by: the items' files, a column of theirs, or labels from elsewhere."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dryas.apps.dots import Groups, Measure
from dryas.apps.point_columns import find_column
from dryas.apps.point_files import format_of
from dryas.apps.point_rows import rows_of
from dryas.apps.point_tables import MISSING
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import as_float, looks_numeric
from dryas.formats.csv_layout import Hints
from dryas.formats.files import Piece
from dryas.formats.names import listed, numbered
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.text import open_text

_MOST_LEVELS = 20  # a column with more distinct numbers is a measure
_NAMES_OF_GROUPS = "cluster", "label", "class", "group"


class Labels(NamedTuple):
    title: str
    values: Sequence[Any]  # of each item; None where there is none

    def colouring(self) -> Groups | Measure:
        texts = ["" if value is None else str(value).strip() for value in self.values]
        names = sorted(set(texts) - {"", "nan", "NaN", "<NA>"})
        numbers = {name: as_float(name) for name in names if looks_numeric(name)}
        if numbers and all(name in numbers or name in MISSING for name in names):
            names = sorted(numbers, key=numbers.__getitem__)
            are_whole = all(number.is_integer() for number in numbers.values())
            if len(names) > _MOST_LEVELS and not (
                are_whole and self.title.lower() in _NAMES_OF_GROUPS
            ):
                return Measure(self.title, np.array([numbers.get(text, np.nan) for text in texts]))
        positions = {name: position for position, name in enumerate(names)}
        return Groups(self.title, names, np.array([positions.get(text, -1) for text in texts]))


def by_file(files: Sequence[str], sources: Any) -> Groups:
    names = [os.path.basename(file) for file in files]
    return Groups("file", names if len(set(names)) == len(names) else files, sources)


def file_and_column(color: Any) -> tuple[str, str | None] | None:
    """If it names a file, as FILE or FILE:COLUMN."""
    if not isinstance(color, str | os.PathLike):
        return None
    path = os.path.expanduser(color)
    if os.path.isfile(path) or not isinstance(color, str):
        return os.fspath(path), None
    head, _, column = str(path).rpartition(":")
    return (head, column) if os.path.isfile(head) else None


def of_column(items: Any, name: str, hints: Hints) -> Labels:
    rows = rows_of(items, hints)
    names = list(dict(rows.take(1)[0]))
    name = names[find_column(f"there is no file {name!r}, and the input", names, name)]

    def values_in(batch: Any) -> Any:
        return batch.column(find_column("an input", batch.schema.names, name)).to_pylist()

    return Labels(name, rows.map_batches(values_in).collect())


def of_values(values: Any, ids: Sequence[str]) -> Labels:
    """A label for each item in turn, or a dict from ids to labels."""
    if isinstance(values, Mapping):
        return Labels("label", _by_id(zip(map(str, values), values.values(), strict=True), ids))
    return Labels("label", _in_order(list(values), ids, "color"))


def of_file(path: str, column: str | None, ids: Sequence[str], encoding: str) -> Labels:
    """Rows are matched to the items by id, if a column has their ids, and otherwise in order."""
    names, columns = _read(path, ids, encoding)
    known, keys = set(ids), None
    if len(columns) > 1:
        key = max(range(len(columns)), key=lambda at: len(known.intersection(columns[at])))
        are_named = list(ids) != list(map(str, range(len(ids))))
        if known == set(columns[key]) or (are_named and not known.isdisjoint(columns[key])):
            keys = key
        elif are_named:
            warn(f"{path} has none of the ids, such as {ids[0]!r}, so its rows are taken in order")
    others = [at for at in range(len(names)) if at != keys]
    usual = [at for name in _NAMES_OF_GROUPS for at in others if names[at].lower() == name]
    if column is None and not usual and len(others) > 1:
        raise InputError(f"{path} has the columns {listed(names)}; choose one as {path}:COLUMN")
    at = (usual or others)[0] if column is None else find_column(path, names, column)
    title = "label" if names[at] == f"column{at + 1}" else names[at]
    if keys is None or columns[keys] == list(ids):
        return Labels(title, _in_order(columns[at], ids, path))
    return Labels(title, _by_id(zip(columns[keys], columns[at], strict=True), ids))


def _read(path: str, ids: Sequence[str], encoding: str) -> tuple[list[str], list[list[str]]]:
    """Names and columns. Among labels that are words, only the items can show a header."""
    rows = _as_list(path, ids, encoding) if format_of(path) == "text" else None
    if rows is None:
        table = rows_of(path, Hints(False, encoding=encoding)).collect()
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in table]
        if format_of(path) != "text":
            return list(table[0].keys()), list(map(list, zip(*rows, strict=True)))
    first, *others = rows
    is_new = {*ids, *chain.from_iterable(others)}.isdisjoint(filter(None, first))
    are_words = len(first) > 1 and not any(map(looks_numeric, first))
    has_header = bool(others) and is_new and (are_words or len(rows) != len(ids))
    columns = list(map(list, zip(*rows[has_header:], strict=True)))
    return (first if has_header else numbered(len(first))), columns


def _as_list(path: str, ids: Sequence[str], encoding: str) -> list[list[str]] | None:
    """If it has one label on each line, such as Iris setosa, and is no table."""
    refuse_other_formats(path, "text, CSV, .parquet or .npy, with a label for each item")
    with open_text(Piece(path), encoding, newline=None) as file:
        lines = file.read().rstrip().split("\n")
    start, space, _ = lines[-1].partition(" ")
    if set(lines[-1]) & set("\t,;|") or (space and start in ids):
        return None
    return [[line.strip(' "')] for line in lines]


def _in_order(values: list[Any], ids: Sequence[str], where: str) -> list[Any]:
    if len(values) != len(ids):
        raise InputError(
            f"{where} has {len(values):,} labels for {len(ids):,} items; give one for each, or a "
            f"table with a column of ids such as {ids[0]!r}"
        )
    return values


def _by_id(pairs: Iterable[tuple[str, Any]], ids: Sequence[str]) -> list[Any]:
    labels: dict[str, Any] = {}
    known = set(ids)
    for name, label in pairs:
        if labels.setdefault(name, label) != label and name in known:
            raise InputError(f"{name!r} has two labels, {labels[name]} and {label}; keep one")
    if absent := [name for name in ids if name not in labels]:
        warn(f"{len(absent):,} of the items have no label, and are grey: {listed(absent, 3)}")
    return list(map(labels.get, ids))
