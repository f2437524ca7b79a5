"""Works out from its first lines how a graph's file is laid out, or says why that is unclear."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from dryas.errors import InputError, warn
from dryas.formats.csv_layout import WHITESPACE, Line, looks_numeric, split_rows
from dryas.formats.files import Piece
from dryas.formats.text import open_text

Format: TypeAlias = Literal["edges", "adjacency", "mtx"]

COMMENTS = ("#", "%")
_SOURCE_NAMES = "source src from fromnodeid sourceid origin start citing node1 id1".split()
_TARGET_NAMES = "target dst dest to tonodeid targetid destination end cited node2 id2".split()
COLUMN_NAMES = _SOURCE_NAMES, _TARGET_NAMES, ["weight", "weights"]

_SAMPLE_CHARACTERS = 1 << 16
_BANNER = "%%matrixmarket"
_INTEGERS = re.compile(r"[-\d\s,:]*")


@dataclass(frozen=True)
class Reading:
    """What the user has said about the input."""

    weighted: bool
    format: Format | None
    columns: Sequence[str] | None
    header: bool | None
    encoding: str


@dataclass(frozen=True)
class GraphFile:
    path: str
    encoding: str
    format: Format = "edges"
    delimiter: str = WHITESPACE
    is_table: bool = False  # it has names, quotes or commas, so the reader of tables takes it
    has_header: bool = False
    has_comments: bool = False
    width: int = 0  # fields on a line
    is_strict: bool = True  # further fields are a fault
    skip: int = 0  # lines above the data
    # Of a Matrix Market file:
    nodes: int = 0
    entries: int = 0
    is_symmetric: bool = False


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def sniff_graph(paths: Sequence[str], how: Reading) -> list[GraphFile]:
    """Files without an edge are left out. The format is judged from all the files together."""
    files: list[GraphFile] = []
    rows: list[list[str]] = []
    for path in paths:
        lines = _first_lines(path, how.encoding)
        if how.format == "mtx" or (lines and lines[0].lower().startswith(_BANNER)):
            if len(paths) > 1:
                raise InputError(f"{path} is a whole matrix; give it without other files")
            return [_matrix_market(GraphFile(path, how.encoding, "mtx"), lines, how.weighted)]
        file, sample = _fields(GraphFile(path, how.encoding), lines, how)
        if sample:
            files.append(file)
            rows += [line.cells for line in sample[:1000]] if len(rows) < 20_000 else []
    if not files:
        return []
    format = how.format or "edges"
    if how.format is None and not any(file.has_header for file in files):
        format = _judge(files[0].path, rows, how.weighted)
    is_strict = how.format is None and not rows[0][-1].endswith("}")  # NetworkX adds a dict
    return [
        replace(f, format=format, is_table=f.is_table and format == "edges", is_strict=is_strict)
        for f in files
    ]


def _first_lines(path: str, encoding: str) -> list[str]:
    """Enough to hold some data, however long the comments above it."""
    lines: list[str] = []
    size = 0
    with open_text(Piece(path), encoding, newline=None) as file:
        while size < _SAMPLE_CHARACTERS and (line := file.readline(16 * _SAMPLE_CHARACTERS)):
            if "\0" in line:
                raise InputError(
                    f"{path}, line {len(lines) + 1}: this is not a graph in {encoding} text; "
                    "save it as a list of edges, or give its encoding"
                )
            lines.append(line.strip())
            size += 0 if lines[-1].startswith(COMMENTS) else len(line)
    return lines


def _fields(file: GraphFile, lines: list[str], how: Reading) -> tuple[GraphFile, list[Line]]:
    """With its first rows of data."""
    data = ["" if line.startswith(COMMENTS) else line for line in lines]
    delimiter = _delimiter([line for line in data if line])
    is_table = delimiter in ",;|" or any(line.startswith('"') for line in data)
    if is_table:
        rows = list(split_rows((line[:100_000] for line in data), delimiter, None))
    else:
        split = None if delimiter == WHITESPACE else delimiter
        rows = [Line(n, line.split(split)) for n, line in enumerate(data, 1) if line]
    if not rows:
        return file, []
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: (widths[each], each > 1, -each))
    # A title has another number of fields, though a spreadsheet pads it with empty ones.
    full = (i for i, (_, cells) in enumerate(rows[:8]) if len(cells) == width and all(cells[1:2]))
    top = next(full, 0)
    if (header := how.header) is None:
        header = how.format != "adjacency" and _is_header(file.path, rows[top:], is_table)
    titles = top if header or all(_are_words(row, rows[top:]) for row in rows[:top]) else 0
    file = replace(
        file,
        delimiter=delimiter,
        is_table=is_table or header,
        has_header=header,
        has_comments=data != lines,
        width=width,
        skip=rows[titles + header - 1].number if titles + header else 0,
    )
    return file, rows[titles + header :]


def _delimiter(lines: list[str]) -> str:
    for delimiter in "\t;|,":
        if 2 * sum(delimiter in line for line in lines) > len(lines):
            if delimiter != "\t":
                # "1 2,3" lists neighbours, and "1 2 0,5" has a decimal comma.
                spaced = sum(bool(re.match(r"\d+:?\s+\d", line)) for line in lines)
                return WHITESPACE if 2 * spaced > len(lines) else delimiter
            # Only names can have spaces in them.
            return WHITESPACE if all(map(_INTEGERS.fullmatch, lines)) else delimiter
    return WHITESPACE


def _are_words(row: Line, rest: list[Line]) -> bool:
    """Whether it has none of the numbers with which the other rows start."""
    numbered = sum(looks_numeric(each.cells[0]) for each in rest)
    return not any(map(looks_numeric, row.cells[:2])) and numbered >= max(1, len(rest) - 1)


def _names_both_ends(row: Line) -> bool:
    names = set(map(plain_name, row.cells))
    return not (names.isdisjoint(_SOURCE_NAMES) or names.isdisjoint(_TARGET_NAMES))


def _is_header(path: str, rows: list[Line], is_table: bool) -> bool:
    first, *rest = rows
    recurs = not set(first.cells[:2]).isdisjoint(cell for row in rest for cell in row.cells)
    if len(first.cells) < 2 or recurs or any(map(looks_numeric, first.cells)):
        return False
    if _names_both_ends(first):
        return True
    if rest and _names_both_ends(rest[0]):
        raise InputError(f"{path}, line {rest[0].number}: remove the row above these names")
    if not rest:
        return False
    columns = zip(*(row.cells for row in rest), strict=False)
    if any(all(map(looks_numeric, column)) for column in columns):
        return True
    if is_table or len(rest) > 3:
        warn(
            f"{path}, line {first.number}: {first.cells[0]!r} and {first.cells[1]!r} could be "
            f"nodes or the columns' names, and are read as {'names' if is_table else 'nodes'}; "
            "settle it with --header or --no-header"
        )
    return is_table


def _judge(path: str, rows: list[list[str]], weighted: bool) -> Format:
    """An edge list has lines of one width, and an adjacency list one line for each node."""
    rows = [
        [*row[:-1], *row[-1].split(",")] if _INTEGERS.fullmatch(row[-1]) else row for row in rows
    ]
    widths = Counter(map(len, rows))
    thirds = [row[2] for row in rows if len(row) > 2]
    if all(row[0].endswith(":") for row in rows):
        return "adjacency"
    if weighted or 2 * widths[2] >= len(rows) or not thirds or thirds[0].startswith("{"):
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


def _matrix_market(file: GraphFile, lines: list[str], weighted: bool) -> GraphFile:
    banner = lines[0].lower().split() if lines else []
    if banner[:3] != [_BANNER, "matrix", "coordinate"] or len(banner) != 5:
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
