"""Cuts delimited text between rows.

A line that begins after an odd number of quotes is the rest of a quoted value. So each cut is
found from the one before, by counting the quotes between them. To do that for all cuts at once, a
task tries both places at which the cut before its own may have come to lie, and the driver then
follows the right ones from the file's start. Where a stray quote or an escape spoils the count,
the file stays whole.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dryas.formats.csv_blocks import Pieces, has_stray_quote
from dryas.formats.csv_layout import LONGEST_ROW, Layout
from dryas.formats.files import ByteSplit, open_bytes
from dryas.formats.surveys import Survey
from dryas.formats.text import can_be_cut, line_start

# From where a row may start, to the first row at or after the next cut; None if that is in doubt.
Steps: TypeAlias = dict[int, int | None]

SMALLEST_PIECE = 16 << 10  # bytes
_BLOCK = 4 << 20


class Span(NamedTuple):
    """Between two cuts that have not been moved yet."""

    layout: Layout
    start: int
    stop: int


def byte_split(layouts: list[Layout], partitions: int | None, smallest: int) -> ByteSplit:
    smallest = max(smallest, 1024 * len(layouts[0].names))  # each piece pays for every column
    paths = [layout.path for layout in layouts]
    return ByteSplit(paths, partitions, smallest, can_cut=can_be_cut(layouts[0].encoding))


def between_rows(layouts: list[Layout], split: ByteSplit, survey: Survey | None) -> list[Pieces]:
    """Without a `survey` it reads the files itself, and comes to the same partitions."""
    by_path = {layout.path: layout for layout in layouts}
    wanted = [(by_path[path], cuts) for path, cuts in split.cuts]
    spans = [Span(layout, *ends) for layout, cuts in wanted for ends in pairwise([0, *cuts])]
    steps: Iterator[Steps] = (
        survey("read_csv: find rows", _steps_across, spans) if survey else repeat({})
    )
    placed = [_placed(layout, cuts, list(islice(steps, len(cuts)))) for layout, cuts in wanted]
    return [[(by_path[piece.path], piece) for piece in part] for part in split.parts(placed)]


def _placed(layout: Layout, cuts: list[int], steps: list[Steps]) -> list[int] | None:
    placed = []
    with ExitStack() as stack:
        file = cache(lambda: stack.enter_context(open_bytes(layout.path)))
        position = min(steps[0]) if steps[0] else _first_row(file(), layout)
        for cut, known in zip(cuts, steps, strict=True):
            end = known.get(position, position)
            if position < cut and position not in known:
                end, _ = _row_at(file(), layout, position, cut)
            if end is None:
                return None
            placed.append(position := end)
    return placed


def _steps_across(span: Span) -> Steps:
    layout, start, stop = span
    with open_bytes(layout.path) as file:
        first = _line_within(file, start, stop) if start else _first_row(file, layout)
        if first is None:
            return {}
        end, has_quotes = _row_at(file, layout, first, stop)
        steps = {first: end}
        if start and has_quotes and (other := _after_odd_line(file, layout, first, stop)):
            steps[other], _ = _row_at(file, layout, other, stop)
        return steps


def _first_row(file: Any, layout: Layout) -> int:
    for _ in range(layout.skip):
        line_start(file, file.tell() + 1)
    return int(file.tell())


def _row_at(file: Any, layout: Layout, row: int, cut: int) -> tuple[int | None, bool]:
    """From the start of a row, the first at or after the cut; and whether it met any quote."""
    if layout.dialect.escape:
        return None, False
    target, quotes = max(row, line_start(file, cut)), 0
    quote = (layout.dialect.quote or "").encode()
    file.seek(row)
    while chunk := file.read(min(_BLOCK, max(0, target - file.tell()))) or (
        file.readline(_BLOCK) if quotes % 2 else b""
    ):
        chunk += b"" if chunk.endswith(b"\n") else file.readline(LONGEST_ROW)
        if file.tell() - target > LONGEST_ROW or len(chunk) > LONGEST_ROW:
            return None, True  # the reader of the whole file judges so long a row
        if has_stray_quote(chunk, layout.dialect, quotes):
            return None, True
        quotes += chunk.count(quote) if quote and quote in chunk else 0
    return file.tell(), quotes > 0


def _line_within(file: Any, start: int, stop: int) -> int | None:
    """The first that begins in these bytes. It looks no further, as a file may be all one line."""
    file.seek(start - 1)
    while skipped := file.readline(min(_BLOCK, stop - 1 - file.tell())):
        if skipped.endswith(b"\n"):
            return int(file.tell())
    return None


def _after_odd_line(file: Any, layout: Layout, start: int, stop: int) -> int | None:
    """Where the next row begins, if `start` is inside a quoted value and that is before `stop`."""
    file.seek(start)
    before, quote = 0, ord(layout.dialect.quote or '"')
    while chunk := file.read(min(_BLOCK, stop - 1 - file.tell())):
        text = np.frombuffer(chunk, np.uint8)
        quotes, ends = np.flatnonzero(text == quote), np.flatnonzero(text == ord("\n"))
        if len(odd := ends[(before + np.searchsorted(quotes, ends)) % 2 == 1]):
            return int(file.tell() - len(chunk) + odd[0] + 1)
        before += len(quotes)
    return None
