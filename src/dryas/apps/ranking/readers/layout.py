"""Works out from its first lines how a graph's file is laid out, or says why that is unclear."""

import re
from collections.abc import Sequence
from dataclasses import replace

from dryas.apps.ranking.readers import kinds
from dryas.apps.ranking.readers.comments import are_marks_nodes, is_comment, warn_of_marked_edges
from dryas.apps.ranking.readers.description import (
    GraphFile,
    GraphHints,
    name_both_ends,
    warn_of_unused_weights,
)
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import count_up, looks_numeric
from dryas.formats.csv_choice import best_reading, warn_of_both
from dryas.formats.csv_dialect import WHITESPACE, Line
from dryas.formats.csv_layout import Hints, first_lines
from dryas.formats.csv_reading import Fit, Reading, Sample
from dryas.formats.signatures import refuse_other_formats

_SAMPLE_LINES = 2000
_MOST_TITLES = 8
_ATTRIBUTES = re.compile(r"(?<=[\s,;|])\{([\"'].*)?\}(?=\s*$)")  # NetworkX's


def sniff_graph(paths: Sequence[str], how: GraphHints) -> list[GraphFile]:
    """Files without an edge are left out. The format is judged from all the files together."""
    files: list[GraphFile] = []
    rows: list[list[str]] = []
    for path in paths:
        refuse_other_formats(path, "a list of edges", ["Matrix Market"])
        hints = Hints(delimiter=how.delimiter, encoding=how.encoding)
        sample, hints = first_lines(path, hints, _SAMPLE_LINES)
        if how.format == "mtx" or kinds.BANNER in "".join(sample.lines[:2]).lower():
            if len(paths) > 1:
                raise InputError(f"{path} is a whole matrix; give it without other files")
            lines = [line.strip() for line in sample.lines]
            return [kinds.matrix_market(GraphFile(path, how.encoding, "mtx"), lines, how.weighted)]
        if how.format is None and how.columns is None:
            how = replace(how, format=kinds.by_comments(sample))
        if found := _described(sample, hints, how):
            files.append(found[0])
            rows += found[1][:1000] if len(rows) < 20_000 else []
    if not files:
        return []
    format = how.format or "edges"
    if how.format is None and not any(file.has_header or file.has_dicts for file in files):
        format = kinds.edges_or_adjacency(files[0].path, rows, how.weighted)
    return [replace(f, format=format, table=f.table if format == "edges" else None) for f in files]


def _described(
    sample: Sample, hints: Hints, how: GraphHints
) -> tuple[GraphFile, list[list[str]]] | None:
    """With its first rows of data."""
    lines = [_ATTRIBUTES.sub("{}", line) for line in sample.lines]
    marked = are_marks_nodes(lines)
    data = ["\n" if is_comment(line, marked) else line for line in lines]
    if hints.delimiter is None and _are_spaced_numbers([line for line in data if line.strip()]):
        hints = hints._replace(delimiter=WHITESPACE)
    reading = best_reading(sample._replace(lines=data), hints, may_be_one_column=False)
    if not reading.rows:
        return None
    if hints.delimiter is None and reading.dialect.delimiter in ",;|":
        reading = _or_spaced(reading, hints)
    if how.format is None and how.columns is None:
        kinds.refuse_matrix(reading)
    delimiter, rows = reading.dialect.delimiter, reading.rows
    is_quoted = any(line.startswith('"') for line in data)
    has_dicts = rows[-1].cells[-1] == "{}"
    is_table = (delimiter not in " \t" or is_quoted) and not has_dicts
    if (
        has_dicts
        and not how.weighted
        and re.search(r"[\"']weight[\"']:", sample.lines[rows[-1].number - 1])
    ):
        warn_of_unused_weights(f"{sample.path}: the attribute 'weight'")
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


def _or_spaced(reading: Reading, hints: Hints) -> Reading:
    """Names such as gi|1 hold a delimiter. Split rightly, more are at both ends of edges."""

    def at_both_ends(each: Reading) -> int:
        pairs = [cells[:2] for _, cells in each.rows if len(cells) > 1]
        return len({source for source, _ in pairs} & {target for _, target in pairs})

    spaced = best_reading(reading.sample, hints._replace(delimiter=WHITESPACE))
    if spaced.fit > Fit.EVERY_LINE or f"{reading.dialect.delimiter} " in spaced.text:
        return reading
    if at_both_ends(spaced) == at_both_ends(reading) and spaced.below:
        warn_of_both(reading, spaced)
    return max(reading, spaced, key=at_both_ends)


def _are_spaced_numbers(lines: list[str]) -> bool:
    """Then "1 2,3" lists neighbours, "1 2 0,5" has a decimal comma, and a tab is a space."""
    is_spaced = 2 * sum(bool(re.match(r"\s*\d+:?\s+\d", line)) for line in lines) > len(lines)
    return is_spaced and all(kinds.INTEGERS.fullmatch(line) for line in lines if "\t" in line)


def _are_words(row: Line, rest: list[Line]) -> bool:
    """Whether it has none of the numbers with which the other rows start."""
    numbered = sum(looks_numeric(each.cells[0]) for each in rest)
    return not any(map(looks_numeric, row.cells[:2])) and numbered >= max(1, len(rest) - 1)


def _is_header(reading: Reading, top: int, is_table: bool) -> bool:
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
