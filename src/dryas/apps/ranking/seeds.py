"""The nodes that a personalised PageRank jumps to: typed, listed in a file, or in a collection."""

import csv
import os
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.apps.ranking.graph import Graph
from dryas.apps.ranking.readers.description import plain_name, warn_of_thousands
from dryas.apps.ranking.step import Seeds
from dryas.errors import InputError
from dryas.formats.csv_cells import as_float, looks_numeric
from dryas.formats.files import Piece, find_files
from dryas.formats.names import listed
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.text import open_text

_HEADERS = "node nodes seed seeds id ids name names vertex gene genes x 0".split()


class _Nodes:
    """Finds the position of an id, which may be a number that was typed as text."""

    def __init__(self, ids: NDArray[Any]) -> None:
        self._ids, self.count = ids, len(ids)
        self._positions: dict[Any, int] = {}
        if ids.dtype == object:
            self._positions = {name: position for position, name in enumerate(ids)}

    def find(self, name: Any) -> int | None:
        if isinstance(name, bool) or not isinstance(name, str | Integral):
            return self._positions.get(name) if isinstance(name, Hashable) else None
        text = str(name)
        number = int(text) if text.removeprefix("-").isdecimal() and len(text) < 21 else None
        if self._positions:
            return next(
                (self._positions[k] for k in (name, text, number) if k in self._positions), None
            )
        if number is None or not int(self._ids[0]) <= number <= int(self._ids[-1]):
            return None
        position = int(self._ids.searchsorted(number))
        return position if self._ids[position] == number else None

    def __contains__(self, name: Any) -> bool:
        return self.find(name) is not None


def find_seeds(given: Any, graph: Graph, encoding: str) -> Seeds:
    nodes = _Nodes(graph.ids)
    weights = _weights_by_name(given, nodes, encoding)
    if absent := [str(name) for name in weights if name not in nodes]:
        other = ", and there is no such file" * (isinstance(given, str) and absent == [given])
        raise InputError(f"the graph has no node {listed(absent)}{other}; correct the seeds")
    by_number = {graph.numbers[nodes.find(name)]: weight for name, weight in weights.items()}
    numbers = np.array(sorted(by_number), np.intp)
    try:
        chances = np.array([float(by_number[number]) for number in numbers])
    except (TypeError, ValueError):
        raise InputError("a dict of seeds gives each a number") from None
    if len(odd := chances[~((chances >= 0) & (chances < 1e300))]):
        raise InputError(f"a seed's weight is {odd[0]}; give a finite number, 0 or more")
    if not chances.any():
        raise InputError("give at least one seed, whose weight is above 0")
    return Seeds(numbers, chances / chances.sum())


def _weights_by_name(given: Any, nodes: _Nodes, encoding: str) -> Mapping[Any, Any]:
    if isinstance(given, Mapping):
        return given
    is_file = isinstance(given, str) and os.path.exists(os.path.expanduser(given))
    if is_file and given in nodes and os.path.isfile(given):
        raise InputError(
            f"{given} is both a node and a file; add a comma for the node, or write ./{given}"
        )
    if isinstance(given, os.PathLike) or (is_file and given not in nodes):
        return _from_files(given, nodes, encoding)
    if isinstance(given, str):
        return dict.fromkeys(_cells(given, nodes), 1)
    names = list(given) if np.iterable(given) and given not in nodes else [given]
    if not all(isinstance(name, Hashable) for name in names):
        raise InputError("seeds are a list of nodes, or a dict from nodes to their weights")
    is_vector = len(names) == nodes.count > len(set(names))
    if (is_vector or hasattr(given, "to_dict")) and all(isinstance(n, Real) for n in names):
        raise InputError(
            "these numbers could be nodes or their weights; give the seeds as a list of distinct "
            "nodes, or as a dict from nodes to weights"
        )
    return dict.fromkeys(names, 1)


def _from_files(path: Any, nodes: _Nodes, encoding: str) -> dict[str, float]:
    """One line of nodes; or a node on each line, perhaps with its weight, and perhaps a header."""
    lines: list[str] = []
    for each in find_files(path):
        refuse_other_formats(each, "text, with a node on each line")
        with open_text(Piece(each), encoding, newline=None) as file:
            lines += map(str.strip, file)
    data = (line for line in lines if line in nodes or not line.startswith("#"))
    rows = list(filter(None, (_cells(line, nodes) for line in data)))
    if rows[1:] and rows[0][0] not in nodes and plain_name(rows[0][0]) in _HEADERS:
        rows = [row for row in rows if row != rows[0]]  # each of a folder's files may have it
    elif len(rows) == 1:
        return dict.fromkeys(rows[0], 1)
    if all(len(row) == 1 for row in rows):
        return dict.fromkeys((name for (name,) in rows), 1)
    if odd := [row for row in rows if len(row) != 2 or not looks_numeric(row[1])]:
        raise InputError(
            f"{path}: {' '.join(odd[0])[:60]!r} is not a node and its weight; give one node on "
            "each line, with a weight on every line or on none"
        )
    if len(weights := {name: as_float(weight) for name, weight in rows}) < len(rows):
        raise InputError(f"{path} gives a node more than one weight; list each once")
    warn_of_thousands(path, (weight for _, weight in rows))
    return weights


def _cells(line: str, nodes: _Nodes) -> list[str]:
    """A node's own name may have spaces or commas."""
    if line in nodes:
        return [line]
    delimiter = next((mark for mark in "\t;," if mark in line), " ")
    cells = next(csv.reader([line.replace("\n", " ")], delimiter=delimiter, skipinitialspace=True))
    return list(filter(None, map(str.strip, cells)))
