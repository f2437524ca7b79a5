"""What a map is coloured by: the items' files, a column of theirs, or labels from elsewhere."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dryas.apps.dots import Groups, Measure
from dryas.apps.point_files import format_of
from dryas.apps.point_rows import rows_of
from dryas.apps.point_tables import MISSING
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import as_float, count_up, looks_numeric
from dryas.formats.csv_layout import Hints
from dryas.formats.files import Piece
from dryas.formats.names import find_column, listed, numbered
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
    names = list(rows.take(1)[0]._asdict())
    name = names[find_column(f"there is no file {name!r}, and the input", names, name)]

    def values_in(batch: Any) -> Any:
        return batch.column(find_column("an input", batch.schema.names, name)).to_pylist()

    return Labels(name, rows.map_batches(values_in).collect())


def of_values(values: Any, ids: Sequence[str]) -> Labels:
    """A label for each item in turn; or a dict or a pandas series, from ids to labels."""
    if not np.iterable(values):
        raise InputError(f"color is a column, a file, or the items' labels, not {values!r}")
    keys = list(map(str, values.keys())) if hasattr(values, "keys") else []
    if isinstance(values, Mapping):
        return Labels("label", _by_id(keys, list(values.values()), ids))
    if _are_named(ids) and not set(ids).isdisjoint(keys) and not count_up(keys):
        return Labels("label", _by_id(keys, list(values), ids))
    return Labels("label", _in_order(list(values), ids, "color"))


def of_file(path: str, column: str | None, ids: Sequence[str], encoding: str) -> Labels:
    """Rows are matched to the items by id, if a column has their ids, and otherwise in order."""
    names, columns = _read(path, ids, encoding)
    key = _column_of_ids(names, columns, ids) if len(columns) > 1 else None
    if key is None and len(columns) > 1 and (_are_named(ids) or names[0].lower() == "id"):
        lack = f"{path} lacks the items' ids, such as {ids[0]!r}"
        if _are_named(ids) and names[0].lower() in ("id", "name"):
            raise InputError(f"{lack}, but has others such as {columns[0][0]!r}; spell them alike")
        warn(f"{lack}, so its rows are taken in order")
    others = [at for at in range(len(names)) if at != key]
    usual = [at for name in _NAMES_OF_GROUPS for at in others if names[at].lower() == name]
    if column is None and not usual and len(others) > 1:
        raise InputError(f"{path} has the columns {listed(names)}; choose one as {path}:COLUMN")
    at = (usual or others)[0] if column is None else find_column(path, names, column)
    title = "label" if names[at] == f"column{at + 1}" else names[at]
    if key is None:
        return Labels(title, _in_order(columns[at], ids, path))
    return Labels(title, _by_id(columns[key], columns[at], ids))


def _are_named(ids: Sequence[str]) -> bool:
    return list(ids) != list(map(str, range(len(ids))))


def _column_of_ids(names: list[str], columns: list[list[str]], ids: Sequence[str]) -> int | None:
    """Ids that are numbers could turn up in any column, so theirs must be the first, or be `id`."""
    known, candidates = set(ids), list(range(len(names)))
    if all(map(looks_numeric, known)):
        lowered = [name.lower() for name in names]
        candidates = [lowered.index("id")] if "id" in lowered else [0]
        if lowered[candidates[0]] in _NAMES_OF_GROUPS:
            return None
    best = max(candidates, key=lambda at: len(known.intersection(columns[at])))
    has_some = _are_named(ids) and not known.isdisjoint(columns[best])
    return best if has_some or known == set(columns[best]) else None


def _read(path: str, ids: Sequence[str], encoding: str) -> tuple[list[str], list[list[str]]]:
    """Names and columns. Among labels that are words, only the items can show a header."""
    if format_of(path) != "text":
        table = rows_of(path, Hints()).collect()
        columns = [["" if c is None else str(c) for c in own] for own in zip(*table, strict=True)]
        return list(table[0]._asdict()), columns
    first, *others = rows = _rows_of_text(path, ids, encoding)
    is_new = {*ids, *chain.from_iterable(others)}.isdisjoint(filter(None, first))
    could_be_names = bool(others) and is_new and not any(map(looks_numeric, first))
    has_header = could_be_names and (
        len(first) > 1
        or len(rows) != len(ids)
        or first[0].lower() in _NAMES_OF_GROUPS
        or all(looks_numeric(label) for (label,) in others)
    )
    names = first if has_header else numbered(len(first))
    return names, list(map(list, zip(*rows[has_header:], strict=True)))


def _rows_of_text(path: str, ids: Sequence[str], encoding: str) -> list[list[str]]:
    """A space parts an id from its label, but not the words of a label such as Iris setosa."""
    refuse_other_formats(path, "text, CSV, .parquet or .npy, with a label for each item")
    with open_text(Piece(path), encoding, newline=None) as file:
        lines = file.read().rstrip().split("\n")
    start, space, _ = lines[-1].partition(" ")
    has_delimiter = bool(set(lines[-1]) & set("\t,;|"))
    if not has_delimiter and not (space and start in ids):
        return [[line.strip(' "')] for line in lines]
    hints = Hints(False, delimiter=None if has_delimiter else " ", encoding=encoding)
    return [[cell.strip() for cell in row] for row in rows_of(path, hints).collect()]


def _in_order(values: list[Any], ids: Sequence[str], where: str) -> list[Any]:
    if len(values) != len(ids):
        raise InputError(
            f"{where} has {len(values):,} labels for {len(ids):,} items; give one for each, or a "
            f"table with a column of ids such as {ids[0]!r}"
        )
    return values


def _by_id(keys: list[str], values: list[Any], ids: Sequence[str]) -> list[Any]:
    if keys == list(ids):  # even if some are the same
        return values
    labels: dict[str, Any] = {}
    known = set(ids)
    for name, label in zip(keys, values, strict=True):
        if labels.setdefault(name, label) != label and name in known:
            raise InputError(f"{name!r} has two labels, {labels[name]} and {label}; keep one")
    if absent := [name for name in ids if name not in labels]:
        warn(f"{len(absent):,} of the items have no label, and are grey: {listed(absent, 3)}")
    return list(map(labels.get, ids))
