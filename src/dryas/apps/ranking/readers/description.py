"""What the user says about a graph, what is found out about its files, and its columns' names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from dryas.errors import warn
from dryas.formats.csv_cells import THOUSANDS
from dryas.formats.csv_dialect import WHITESPACE
from dryas.formats.csv_layout import Hints

Format: TypeAlias = Literal["edges", "adjacency", "mtx"]

_SOURCE_NAMES = "source src from fromnodeid sourceid origin start citing node1 id1".split()
_TARGET_NAMES = "target dst dest to tonodeid targetid destination end cited node2 id2".split()
COLUMN_NAMES = _SOURCE_NAMES, _TARGET_NAMES, ["weight", "weights"]


@dataclass(frozen=True)
class GraphHints:
    """What the user has said about the input."""

    weighted: bool
    format: Format | None
    columns: Sequence[str] | None
    header: bool | None
    encoding: str
    delimiter: str | None = None


@dataclass(frozen=True)
class GraphFile:
    path: str
    encoding: str
    format: Format = "edges"
    delimiter: str = WHITESPACE
    table: Hints | None = None  # it has names, quotes or commas, so the reader of tables takes it
    has_header: bool = False
    has_dicts: bool = False  # of each edge's attributes, as NetworkX writes them
    marks_are_nodes: bool = False  # #rain is a node, and only "# " starts a comment
    width: int = 0  # fields on a line
    is_strict: bool = True  # further fields are a fault
    skip: int = 0  # lines above the data
    # Of a Matrix Market file:
    nodes: int = 0
    entries: int = 0
    is_symmetric: bool = False


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def warn_of_unused_weights(holder: str) -> None:
    warn(f"{holder} is not used, so all edges count alike; pass --weighted to use it")


def warn_of_thousands(path: str, weights: Iterable[str]) -> None:
    """A weight's comma is taken for a decimal one, and one such as 0,5 shows that it is."""
    with_commas = [weight for weight in weights if "," in weight]
    if with_commas and all(map(THOUSANDS.fullmatch, with_commas)):
        warn(
            f"{path}: the weight {with_commas[0]} is read with a decimal comma; if the commas "
            "separate thousands, remove them"
        )


def name_both_ends(cells: Iterable[object]) -> bool:
    names = {plain_name(str(cell)) for cell in cells}
    return not (names.isdisjoint(_SOURCE_NAMES) or names.isdisjoint(_TARGET_NAMES))
