"""Works out how a delimited text file is laid out, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple

from dryas.errors import InputError
from dryas.formats.files import Piece, is_compressed, open_bytes, size_of
from dryas.formats.names import each_once, numbered
from dryas.formats.text import open_text, read_block

WHITESPACE = " "  # as a delimiter: any run of spaces and tabs
NUMBER_NULLS = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "\\N")
DRESSED_NUMBER = re.compile(
    r"[-+−(]?[$€£]? ?[-−]?(\d{1,3}([,.'\s]\d{3})+|\d*)([.,]\d+)?(?<=\d) ?[%€)]?"
)
LONGEST_ROW = 64 << 20  # characters
MOST_COLUMNS = 1 << 21

_DELIMITERS = ("\t", ";", "|", ",", WHITESPACE)  # of two that fit equally, the rarer in text wins
_SAMPLE_LINES = 300
_SAMPLE_CHARACTERS = 1 << 17
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_TOTAL = re.compile(r'"?((grand )?totals?|sum):?"?\s*[,;|\t ]', re.IGNORECASE)


class Hints(NamedTuple):
    """What the user has said about a file. None leaves it to be found out."""

    header: bool | None = None
    names: Sequence[str] | None = None
    delimiter: str | None = None
    comment: str | None = None
    encoding: str = "utf-8"


class Line(NamedTuple):
    """A row, and the line of the file on which it ends."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    path: str
    encoding: str
    delimiter: str
    comment: str | None
    decimal: str
    names: tuple[str, ...]  # column1, column2, … if the file has none
    has_header: bool
    titles: int  # rows above the table
    skip: int  # lines above the first row of data

    def is_number(self, cell: str) -> bool:
        return looks_numeric(cell) and ("," if self.decimal == "." else ".") not in cell


def ragged(cells: list[str], width: int) -> str | None:
    if len(cells) == width:
        return None
    return (
        f"this row has {len(cells)} field{'s' * (len(cells) != 1)}, but the table has {width}; "
        "complete the row, or remove it"
    )


def looks_numeric(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def sniff(path: str, hints: Hints) -> tuple[Layout | None, list[Line]]:
    """The layout and the first rows of data; no layout if the file has no rows at all."""
    lines = _first_lines(path, hints.encoding)
    delimiter = hints.delimiter
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii()):
        raise InputError(f"a delimiter is one ASCII character, not {delimiter!r}")
    if lines and (declared := re.fullmatch(r"sep=(.)\s*", lines[0])):  # Excel's own hint
        delimiter, lines[0] = delimiter or declared[1], "\n"

    def sample(delimiter: str) -> list[Line]:
        rows: list[Line] = []
        with suppress(csv.Error):  # the sample may end inside a quoted value
            rows.extend(split_rows(lines, delimiter, hints.comment))
        return rows

    delimiter = delimiter or _best_delimiter({each: sample(each) for each in _DELIMITERS})
    rows = sample(delimiter)
    if not rows:
        return None, []
    width = len(hints.names) if hints.names else _usual_width(rows)
    if width > MOST_COLUMNS:
        raise _too_wide(path)
    titles = _count_titles(rows, width, hints.header)
    first, *rest = rows[titles:]
    if hints.header and titles and rows[titles - 1].number == first.number - 1:
        above = rows[titles - 1]
        if len(above.cells) == 1 and looks_numeric(first.cells[0]) and hints.delimiter is None:
            # One column under its name, whose values have a decimal comma or a space in them.
            return sniff(path, hints._replace(delimiter="|" if delimiter == ";" else ";"))
        could_be_header = len(above.cells) > 1 and not above.cells[0].startswith("#")
        if could_be_header and all(map(looks_numeric, _above_numbers(first, rest))):
            raise InputError(
                f"{path}, line {above.number}: this row could be a title, or a header that does "
                f"not fit the {width} fields below it; remove the title, or name every column"
            )
    if complaint := ragged(first.cells, width):
        raise InputError(f"{path}, line {first.number}: {complaint}")
    has_header = _is_header(path, first, rest) if hints.header is None else hints.header
    data = rest if has_header else [first, *rest]
    skipped = titles + has_header
    skip = rows[skipped - 1].number if skipped else int(lines[0] == "\n")
    header = [first.cells[0].removeprefix("# "), *first.cells[1:]]  # as numpy.savetxt writes one
    names = tuple(each_once(hints.names or (header if has_header else numbered(width))))
    decimal = _decimal_mark(delimiter, data)
    layout = Layout(
        path, hints.encoding, delimiter, hints.comment, decimal, names, has_header, titles, skip
    )
    return layout, data


def total_row(layout: Layout, sample: list[Line]) -> str | None:
    """The last line, if it looks like a spreadsheet's totals."""
    last = ", ".join(sample[-1].cells)
    if not is_compressed(layout.path):
        with open_bytes(layout.path) as file:
            file.seek(max(0, size_of(layout.path) - (1 << 16)))
            last = file.read().decode(layout.encoding, "ignore").rstrip().rpartition("\n")[2]
    return last if _TOTAL.match(last) and not _TOTAL.match(sample[0].cells[0] + ",") else None


def split_rows(lines: Iterable[str], delimiter: str, comment: str | None) -> Iterator[Line]:
    """The rows that are neither blank nor comments, with their cells stripped."""
    if comment:
        lines = ("" if line.startswith(comment) else line for line in lines)
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))  # a reader has none of its own
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == WHITESPACE)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield Line(reader.line_num, cells)


def _first_lines(path: str, encoding: str) -> list[str]:
    lines: list[str] = []
    filled = characters = 0
    with open_text(Piece(path), encoding, newline="") as file:
        while filled < _SAMPLE_LINES and (characters < _SAMPLE_CHARACTERS or filled < 16):
            if not (line := read_block(file, 0, LONGEST_ROW)):
                break
            if "\0" in line:
                raise InputError(
                    f"{path}, line {len(lines) + 1}: this is not a table in {encoding} text; "
                    "save it as CSV"
                )
            if not filled and max(map(line.count, _DELIMITERS[:-1])) >= MOST_COLUMNS:
                raise _too_wide(path)  # before it is split in five ways
            lines.append(line)
            filled += not line.isspace()
            characters += len(line)
    return lines


def _too_wide(path: str) -> InputError:
    return InputError(
        f"{path} is past the limit of {MOST_COLUMNS:,} columns; check its line ends, or save it "
        "as .npy"
    )


def _usual_width(rows: list[Line]) -> int:
    """The commonest width, where rows that hold numbers count for more than titles can."""
    votes: Counter[int] = Counter()
    for _, cells in rows:
        if not cells[0].startswith("#") or looks_numeric(cells[-1]):
            votes[len(cells)] += 1 if len(cells) == 1 and not looks_numeric(cells[0]) else 3
    return max(votes, key=votes.__getitem__, default=len(rows[-1].cells))


def _best_delimiter(samples: dict[str, list[Line]]) -> str:
    def fit(delimiter: str) -> tuple[float, float]:
        rows = samples[delimiter]
        if not rows or (width := _usual_width(rows)) == 1:
            return 0, 0
        table = [cells for _, cells in rows if len(cells) == width]
        cells = [cell for row in table[-20:] for cell in islice(row, 200)]
        numeric = sum(map(looks_numeric, cells)) / len(cells)
        if delimiter == WHITESPACE and numeric < 1 / 3:  # words, rather than columns
            return 0, 0
        # Titles have fewer fields under the right delimiter, and must not count against it.
        below_titles = rows[_count_titles(rows, width, None) :]
        share = sum(len(cells) == width for _, cells in below_titles) / len(below_titles)
        return round(share, 1), numeric

    def agreeing(delimiter: str) -> int:
        width = _usual_width(rows := samples[delimiter])
        return sum(len(cells) == width for _, cells in rows)

    fits = {delimiter: fit(delimiter) for delimiter in samples}
    best = max(fits, key=fits.__getitem__)
    if fits[best] == (0, 0):
        return ","
    if best in (",", WHITESPACE):
        # Dates and decimal commas fall apart into more numbers, but under a header that fits less.
        for rarer in _DELIMITERS[: _DELIMITERS.index(best)]:
            if fits[rarer][0] >= fits[best][0] and agreeing(rarer) > agreeing(best):
                return rarer
    return best


def _count_titles(rows: list[Line], width: int, header: bool | None) -> int:
    """How many rows of text stand above the table. A row that might be data is never one."""

    def is_full(cells: list[str]) -> bool:  # a spreadsheet pads a title with empty cells
        return len(cells) == width and (bool(cells[-1]) or 2 * sum(map(bool, cells)) > width)

    top = next((index for index, (_, cells) in enumerate(rows) if is_full(cells)), 0)
    words_on_top = not any(map(looks_numeric, rows[top].cells))
    for count, (_, cells) in enumerate(rows[:top]):
        filled = [cell for cell in cells if cell]
        if cells[0].startswith("#"):
            continue
        if header is None or (len(filled) == 1 and len(cells) != width):
            is_title = not looks_numeric(filled[0])
        else:
            is_title = header and words_on_top
        if not is_title:
            return count
    return top


def _above_numbers(first: Line, rest: list[Line]) -> list[str]:
    """The cells of a row that stand above columns of numbers."""
    columns = zip(*(cells for _, cells in rest if len(cells) == len(first.cells)), strict=True)
    return list(compress(first.cells, map(mostly_numeric, columns)))


def _is_header(path: str, first: Line, rest: list[Line]) -> bool:
    """Whether the first row has words where the other rows have numbers."""
    rows = [cells for _, cells in rest if len(cells) == len(first.cells)]
    if not rows:
        return not any(map(looks_numeric, first.cells))
    above_numbers = _above_numbers(first, rest)
    named = [cell for cell in above_numbers if cell not in NUMBER_NULLS]
    words = [cell for cell in named if not looks_numeric(cell)]
    if not words:  # pandas names the columns of an array 0, 1, 2, …
        counting = len(named) > 1 and named == [str(i) for i in range(len(named))]
        return not above_numbers or (counting and not any(row[-1].isdigit() for row in rows))
    if len(words) < len(named):
        raise InputError(
            f"{path}, line {first.number}: {words[0]!r} is not a number, though others in the row "
            "are; correct it, or pass --header if the row names the columns"
        )
    return True


def mostly_numeric(cells: Iterable[str]) -> bool:
    present = [cell for cell in cells if cell not in NUMBER_NULLS]
    return bool(present) and 2 * sum(map(looks_numeric, present)) >= len(present)


def _decimal_mark(delimiter: str, data: list[Line]) -> str:
    with_comma = [
        cell for _, cells in data for cell in cells if "," in cell and looks_numeric(cell)
    ]
    if not with_comma:
        return "."
    points = sum("." in cell and looks_numeric(cell) for _, cells in data for cell in cells)
    # 1,234 could be either, so it is not read as a number at all.
    could_be_thousands = delimiter != ";" and all(map(_THOUSANDS.fullmatch, with_comma))
    return "." if points >= len(with_comma) or could_be_thousands else ","
