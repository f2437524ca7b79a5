"""Tells a graph's comments from its edges, where names may start with # or % as comments do."""

import re
from collections.abc import Iterable

from dryas.apps.ranking.readers.description import GraphFile, name_both_ends
from dryas.errors import warn
from dryas.formats.csv_dialect import WHITESPACE

CELL_ERRORS = "#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!"  # of spreadsheets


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


def are_marks_nodes(lines: list[str]) -> bool:
    """Hashtags start as comments do, but are also targets, or stand in rows below a header."""
    plain = [line for line in lines if not is_comment(line, True) and line.strip()]
    if any(line.startswith(CELL_ERRORS) for line in plain):
        return True
    unmarked = [line for line in plain if not is_comment(line, False)]
    if any(re.match(r'[^\s,;|]+[\s,;|]+"?[#%]\w', line) for line in unmarked or plain):
        return True
    if (
        not plain
        or is_comment(plain[0], False)
        or not name_both_ends(re.split(r"[\s,;|]", plain[0]))
    ):
        return False
    return not all(line[0].isdigit() for line in unmarked[1:] or plain)
