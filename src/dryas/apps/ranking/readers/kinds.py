"""Tells lists of edges, lists of neighbours and matrices apart."""

import re
from collections import Counter
from dataclasses import replace

from dryas.apps.ranking.readers.description import Format, GraphFile
from dryas.errors import InputError
from dryas.formats.csv_cells import as_float, looks_numeric
from dryas.formats.csv_reading import Reading, Sample

_LISTS_OF_NETWORKX = re.compile(r"#.*\s+# GMT \w{3} \w{3} ")
# A comment names a node that was a neighbour under an earlier one.
_LGL = re.compile(r"# \S+\n(?:\S+(?: \S+)?\n)*?([^#\s]+)(?: \S+)?\n(?:.*\n)*?# \1\n")
BANNER = "%matrixmarket"  # after another %, which some collections leave out
INTEGERS = re.compile(r"[-\d\s,:]*")


def by_comments(sample: Sample) -> Format | None:
    """Two formats would pass for lists of edges, but for their lines that start with #."""
    start = "".join(f"{line.strip()}\n" for line in sample.lines[:200])
    if _LGL.match(start):
        raise InputError(
            f"{sample.path} looks like LGL; save it as a list of edges, or pass --format edges if "
            "the lines with # are comments"
        )
    return "adjacency" if _LISTS_OF_NETWORKX.match(start) else None


def edges_or_adjacency(path: str, rows: list[list[str]], weighted: bool) -> Format:
    """An edge list has lines of one width, and an adjacency list one line for each node."""
    rows = [
        [*row[:-1], *row[-1].split(",")] if INTEGERS.fullmatch(row[-1]) else row for row in rows
    ]
    widths = Counter(map(len, rows))
    thirds = [row[2] for row in rows if len(row) > 2]
    if all(row[0].endswith(":") for row in rows):
        return "adjacency"
    if weighted or 2 * widths[2] >= len(rows) or not thirds:
        return "edges"  # whose reader names a line that does not fit
    are_numbers = all(map(looks_numeric, thirds))
    are_like_ids = all(map(str.isdigit, thirds)) and all(row[0].isdigit() for row in rows)
    sources_repeat = len({row[0] for row in rows}) < len(rows)
    if are_numbers and not are_like_ids:
        return "edges"
    if len(widths) > 1:
        return "edges" if sources_repeat and 2 * max(widths.values()) > len(rows) else "adjacency"
    if sources_repeat and rows[0][0].isdigit():
        return "edges"
    raise InputError(
        f"{path} has {len(rows[0])} fields on each line, so it could be a list of edges with "
        "further columns, or of each node's neighbours; pass --format edges or --format adjacency"
    )


def refuse_matrix(reading: Reading) -> None:
    if not reading.fault and _is_matrix(reading):
        raise InputError(
            f"{reading.sample.path} looks like an adjacency matrix; save it as a list of edges or "
            "in Matrix Market's format, or pass --format edges if each row is an edge"
        )


def _is_matrix(reading: Reading) -> bool:
    """It has the same labels above and beside it, or is a square that edges would hardly make."""
    rows, is_whole = reading.below, reading.sample.is_whole
    names, labels = reading.first.cells[not reading.unnamed :], [cells[0] for cells in rows]
    if is_labelled := len(names) > 1 and labels == names[: None if is_whole else len(labels)]:
        rows = [cells[1:] for cells in rows]
    elif len(rows) != reading.width:  # or else the first row may name the columns
        rows = [reading.first.cells, *rows]
    if not all(looks_numeric(cell) for row in rows for cell in row[:20]):
        return False
    size, corner = len(rows[0]), [list(map(as_float, row[:20])) for row in rows[:20]]
    is_binary = all(value in (0, 1) for row in corner for value in row)
    if is_labelled or (size > 3 and is_binary):
        return True
    is_square = len(rows) == size or (len(rows) < size and not is_whole)
    is_hollow = not any(row[at] for at, row in enumerate(corner[:size]))
    has_no_ids = not all(value.is_integer() for row in corner for value in row[:2])
    if size == 3 and not has_no_ids and not all(row[2].is_integer() for row in corner):
        return False  # weights
    return size > 2 and is_square and (size > 8 or is_hollow or is_binary or has_no_ids)


def matrix_market(file: GraphFile, lines: list[str], weighted: bool) -> GraphFile:
    banner = lines[0].lower().replace("%%", "%").split() if lines else []
    if banner[:3] != [BANNER, "matrix", "coordinate"] or len(banner) != 5:
        raise InputError(
            f"{file.path}, line 1: a sparse matrix starts with a line such as "
            "'%%MatrixMarket matrix coordinate real general'"
        )
    kind, symmetry = banner[3:]
    if weighted and (kind == "complex" or symmetry == "skew-symmetric"):
        raise InputError(f"{file.path} is {kind} and {symmetry}, so it holds no weights")
    skip = next((n for n, line in enumerate(lines, 1) if line[:1] not in ("", "%")), len(lines))
    sizes = lines[skip - 1].split()
    if len(sizes) != 3 or not all(map(str.isdecimal, sizes)) or int(sizes[0]) != int(sizes[1]):
        raise InputError(
            f"{file.path}, line {skip}: this should give the rows, columns and entries of a "
            f"square matrix, not {lines[skip - 1][:60]!r}"
        )
    return replace(
        file,
        width={"pattern": 2, "complex": 4}.get(kind, 3),
        skip=skip,
        nodes=int(sizes[0]),
        entries=int(sizes[2]),
        is_symmetric=symmetry != "general",
    )
