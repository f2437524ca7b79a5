"""Works out from its first lines how a graph's file is laid out, or says why that is unclear."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from dryas.errors import InputError, warn
from dryas.formats import csv_reading
from dryas.formats.csv_cells import as_float, count_up, looks_numeric
from dryas.formats.csv_choice import best_reading
from dryas.formats.csv_dialect import WHITESPACE, Line
from dryas.formats.csv_layout import Hints, first_lines
from dryas.formats.csv_reading import Sample
from dryas.formats.signatures import refuse_other_formats

Format: TypeAlias = Literal["edges", "adjacency", "mtx"]

_SOURCE_NAMES = "source src from fromnodeid sourceid origin start citing node1 id1".split()
_TARGET_NAMES = "target dst dest to tonodeid targetid destination end cited node2 id2".split()
COLUMN_NAMES = _SOURCE_NAMES, _TARGET_NAMES, ["weight", "weights"]

CELL_ERRORS = "#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!"  # of spreadsheets

_SAMPLE_LINES = 2000
_MOST_TITLES = 8
_ATTRIBUTES = re.compile(r"(?<=[\s,;|])\{('.*)?\}(?=\s*$)")  # NetworkX's
_LISTS_OF_NETWORKX = re.compile(r"#.*\s+# GMT \w{3} \w{3} ")
# A comment names a node that was a neighbour under an earlier one.
_LGL = re.compile(r"# \S+\n(?:\S+(?: \S+)?\n)*?([^#\s]+)(?: \S+)?\n(?:.*\n)*?# \1\n")
_BANNER = "%matrixmarket"  # after another %, which some collections leave out
_INTEGERS = re.compile(r"[-\d\s,:]*")


@dataclass(frozen=True)
class Reading:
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


def sniff_graph(paths: Sequence[str], how: Reading) -> list[GraphFile]:
    """Files without an edge are left out. The format is judged from all the files together."""
    files: list[GraphFile] = []
    rows: list[list[str]] = []
    for path in paths:
        refuse_other_formats(path, "a list of edges", ["Matrix Market"])
        hints = Hints(delimiter=how.delimiter, encoding=how.encoding)
        sample, hints = first_lines(path, hints, _SAMPLE_LINES)
        if how.format == "mtx" or _BANNER in "".join(sample.lines[:2]).lower():
            if len(paths) > 1:
                raise InputError(f"{path} is a whole matrix; give it without other files")
            lines = [line.strip() for line in sample.lines]
            return [_matrix_market(GraphFile(path, how.encoding, "mtx"), lines, how.weighted)]
        start = "".join(f"{line.strip()}\n" for line in sample.lines[:200])
        if how.format is None and _LGL.match(start):
            raise InputError(
                f"{path} looks like LGL; save it as a list of edges, or pass --format edges if the "
                "lines with # are comments"
            )
        if how.format is None and how.columns is None and _LISTS_OF_NETWORKX.match(start):
            how = replace(how, format="adjacency")
        if found := _described(sample, hints, how):
            files.append(found[0])
            rows += found[1][:1000] if len(rows) < 20_000 else []
    if not files:
        return []
    format = how.format or "edges"
    if how.format is None and not any(file.has_header or file.has_dicts for file in files):
        format = _judge(files[0].path, rows, how.weighted)
    return [replace(f, format=format, table=f.table if format == "edges" else None) for f in files]


def _described(
    sample: Sample, hints: Hints, how: Reading
) -> tuple[GraphFile, list[list[str]]] | None:
    """With its first rows of data."""
    lines = [_ATTRIBUTES.sub("{}", line) for line in sample.lines]
    marked = _marks_are_nodes(lines)
    data = ["\n" if is_comment(line, marked) else line for line in lines]
    if hints.delimiter is None and _are_spaced_numbers([line for line in data if line.strip()]):
        hints = hints._replace(delimiter=WHITESPACE)
    reading = best_reading(sample._replace(lines=data), hints, may_be_one_column=False)
    if not reading.rows:
        return None
    if how.format is None and how.columns is None:
        _refuse_matrix(reading)
    delimiter, rows = reading.dialect.delimiter, reading.rows
    is_quoted = any(line.startswith('"') for line in data)
    has_dicts = rows[-1].cells[-1] == "{}"
    is_table = (delimiter not in " \t" or is_quoted) and not has_dicts
    top = reading.top if reading.top < _MOST_TITLES else 0
    if (header := how.header) is None:
        header = how.format != "adjacency" and _is_header(reading, top, is_table)
    if not header and not all(_are_words(row, rows[top:]) for row in rows[:top]):
        top = 0
    file = GraphFile(
        sample.path,
        how.encoding,
        delimiter=delimiter,
        has_header=header,
        has_dicts=has_dicts,
        marks_are_nodes=marked,
        width=3 if has_dicts else reading.width,
        is_strict=how.format is None or has_dicts,
        skip=rows[top + header - 1].number if top + header else 0,
    )
    if (is_table or header or how.columns) and not has_dicts:
        comments = [line.lstrip() for line in lines if is_comment(line, marked)]
        is_bare = any(not is_comment(line, True) for line in comments)
        if not looks_numeric(rows[-1].cells[0]):
            warn_of_marked_edges(file, comments)
        comment = comments[-1][0] + " " * (not is_bare) if comments else None
        quote, above = reading.dialect.quote, rows[top].number - 1
        file = replace(
            file, table=Hints(header, None, delimiter, comment, how.encoding, quote, None, above)
        )
    return file, [cells for _, cells in rows[top + header :]]


def warn_of_marked_edges(file: GraphFile, comments: Iterable[str]) -> None:
    for line in comments:
        cells = line.split(None if file.delimiter == WHITESPACE else file.delimiter)
        is_edge = len(cells) == file.width and not name_both_ends(cells)
        if is_edge and re.match(r"[#%][^\W\d]", line):
            warn(
                f"{file.path}: {line.strip()[:60]!r} is skipped as a comment, but could be an "
                "edge; put a space after its mark, or save the edges as CSV with quotes"
            )
            return


def is_comment(line: str, marks_are_nodes: bool) -> bool:
    return bool(re.match(r"\s*[#%](\s|$)" if marks_are_nodes else r"\s*[#%]", line))


def _marks_are_nodes(lines: list[str]) -> bool:
    """Hashtags start as comments do, but are also targets, or stand in rows below a header."""
    plain = [line for line in lines if not is_comment(line, True) and line.strip()]
    if any(line.startswith(CELL_ERRORS) for line in plain):
        return True
    unmarked = [line for line in plain if not is_comment(line, False)]
    if any(re.match(r'[^\s,;|]+[\s,;|]+"?[#%]\w', line) for line in unmarked or plain):
        return True
    has_header = (
        bool(unmarked)
        and unmarked[0] is plain[0]
        and name_both_ends(re.split(r"[\s,;|]", plain[0]))
    )
    return has_header and not all(line[0].isdigit() for line in unmarked[1:] or ["#"])


def _are_spaced_numbers(lines: list[str]) -> bool:
    """Then "1 2,3" lists neighbours, "1 2 0,5" has a decimal comma, and a tab is a space."""
    is_spaced = 2 * sum(bool(re.match(r"\s*\d+:?\s+\d", line)) for line in lines) > len(lines)
    return is_spaced and all(_INTEGERS.fullmatch(line) for line in lines if "\t" in line)


def _refuse_matrix(reading: csv_reading.Reading) -> None:
    """An adjacency matrix is square, or has the same labels above and beside it."""
    names = reading.first.cells[not reading.unnamed :]
    labels = [cells[0] for cells in reading.below]
    is_labelled = len(names) > 1 and (
        labels == names or (not reading.sample.is_whole and labels == names[: len(labels)])
    )
    has_names = is_labelled or len(reading.below) == reading.width
    rows = (
        [c[is_labelled:] for c in reading.below]
        if has_names
        else [reading.first.cells, *reading.below]
    )
    if reading.fault or not all(looks_numeric(cell) for row in rows for cell in row[:20]):
        return
    size, values = len(rows[0]), [list(map(as_float, row[:20])) for row in rows[:20]]
    is_square = len(rows) == size or (len(rows) < size and not reading.sample.is_whole)
    is_hollow = not any(row[at] for at, row in enumerate(values[:size]))
    is_binary = all(value in (0, 1) for row in values for value in row)
    has_no_ids = not all(value.is_integer() for row in values for value in row[:2])
    is_plain = size > 2 and is_square and (size > 8 or is_hollow or is_binary or has_no_ids)
    if is_labelled or is_plain or (size > 3 and is_binary):
        raise InputError(
            f"{reading.sample.path} looks like an adjacency matrix; save it as a list of edges or "
            "in Matrix Market's format, or pass --format edges if each row is an edge"
        )


def _are_words(row: Line, rest: list[Line]) -> bool:
    """Whether it has none of the numbers with which the other rows start."""
    numbered = sum(looks_numeric(each.cells[0]) for each in rest)
    return not any(map(looks_numeric, row.cells[:2])) and numbered >= max(1, len(rest) - 1)


def name_both_ends(cells: Iterable[object]) -> bool:
    names = {plain_name(str(cell)) for cell in cells}
    return not (names.isdisjoint(_SOURCE_NAMES) or names.isdisjoint(_TARGET_NAMES))


def _is_header(reading: csv_reading.Reading, top: int, is_table: bool) -> bool:
    path, (first, *rest) = reading.sample.path, reading.rows[top:]
    recurs = not set(first.cells[:2]).isdisjoint(cell for row in rest for cell in row.cells)
    if not first.cells[0] and count_up([row.cells[0] for row in rest]):  # by pandas
        return True
    if len(first.cells) < 2 or recurs or any(map(looks_numeric, first.cells)):
        return False
    if name_both_ends(first.cells):
        return True
    if rest and name_both_ends(rest[0].cells):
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


def _matrix_market(file: GraphFile, lines: list[str], weighted: bool) -> GraphFile:
    banner = lines[0].lower().replace("%%", "%").split() if lines else []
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
