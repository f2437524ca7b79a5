"""Works out how a file of delimited text is laid out, from its first lines."""

import re
from dataclasses import dataclass
from typing import Literal

from dryas.errors import InputError, warn
from dryas.formats.csv_cells import (
    NUMBER_NULLS,
    THOUSANDS,
    above_numbers,
    are_years,
    count_up,
    is_scale_above,
    looks_numeric,
    mostly_numeric,
)
from dryas.formats.csv_choice import DELIMITERS, best_reading
from dryas.formats.csv_choice import Hints as Hints
from dryas.formats.csv_dialect import Dialect, Line
from dryas.formats.csv_reading import Reading, Sample
from dryas.formats.files import Piece, is_compressed, open_bytes, size_of
from dryas.formats.names import each_once, numbered
from dryas.formats.text import open_text, read_block

LONGEST_ROW = 64 << 20  # characters
MOST_COLUMNS = 1 << 21

_SAMPLE_CHARACTERS = 1 << 17
_MOST_CHARACTERS = 1 << 22  # of remarks above the table, or in search of a closing quote
_SKIPPED = " \n"
_TOTAL = re.compile(r'"?((grand )?totals?|sum):?"?\s*[,;|\t ]', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    path: str
    encoding: str
    dialect: Dialect
    decimal: str
    names: tuple[str, ...]  # column1, column2, … if the file has none
    has_header: bool
    titles: int  # rows above the table
    skip: int  # lines above the first row of data
    unnamed: Literal["labels", "trailing"] | None = None  # what the header is short of
    keep_blank_rows: bool | None = False

    @property
    def width(self) -> int:
        """A trailing delimiter adds a field, which is no column."""
        return len(self.names) + (self.unnamed == "trailing")

    def is_number(self, cell: str) -> bool:
        return looks_numeric(cell) and ("," if self.decimal == "." else ".") not in cell


def sniff(path: str, hints: Hints) -> tuple[Layout | None, list[Line]]:
    """The layout and the first rows of data; no layout if the file has no rows at all."""
    sample, hints = first_lines(path, hints)
    if max(map(next(filter(str.strip, sample.lines), "").count, DELIMITERS[:-1])) >= MOST_COLUMNS:
        raise _too_wide(path)  # before it is split in five ways
    reading = best_reading(sample, hints)
    if not reading.rows:
        return None, []
    if reading.fault and not reading.has_broken_quotes:  # which the parser names better
        raise InputError(f"{path}, {reading.fault}")
    has_header = _is_header(reading) if hints.header is None else hints.header
    is_labelled = reading.unnamed == "labels" and hints.header and not hints.names
    if is_labelled and not reading.starts_with_quotes(reading.top):
        warn(
            f"{path}, line {reading.first.number}: the header is one name short, so the first "
            "column is read as row labels, as R writes them; add the missing name, or pass names="
        )
    if hints.skip is None:
        _warn_of_lost_rows(reading, has_header)
    return layout_of(reading, hints, has_header), reading.rows[reading.top + has_header :]


def first_lines(path: str, hints: Hints, count: int = 300) -> tuple[Sample, Hints]:
    """Those to be skipped are made blank, and so is Excel's `sep=`, which goes into the hints."""
    if not isinstance(hints.skip or 0, int) or (hints.skip or 0) < 0:
        raise InputError(f"skip is a number of lines, not {hints.skip!r}")
    lines: list[str] = []
    filled = characters = remarks = quotes = 0
    with open_text(Piece(path), hints.encoding, newline="") as file:
        while line := read_block(file, 0, LONGEST_ROW):
            is_enough = filled >= count or (filled >= 16 and characters >= _SAMPLE_CHARACTERS)
            may_close = quotes % 2 and filled < count + 2000 and characters < _MOST_CHARACTERS
            if is_enough and not may_close:
                break
            if "\0" in line and not filled:
                raise InputError(
                    f"{path}, line {len(lines) + 1}: this is not a table in {hints.encoding} "
                    "text; save it as CSV, or give its encoding"
                )
            if not lines and (declared := re.fullmatch(r"sep=(.)\s*", line)):
                hints, line = hints._replace(delimiter=hints.delimiter or declared[1]), _SKIPPED
            lines.append(_SKIPPED if len(lines) < (hints.skip or 0) else line)
            if not filled and line.startswith(("#", "%")) and remarks < _MOST_CHARACTERS:
                remarks += len(line)
            elif not lines[-1].isspace():
                filled, characters = filled + 1, characters + len(line)
                quotes += line.count(hints.quote) if hints.quote else 0
    return Sample(path, lines, not line), hints


def layout_of(reading: Reading, hints: Hints, has_header: bool) -> Layout:
    path, lines, first = reading.sample.path, reading.sample.lines, reading.first
    if reading.width > MOST_COLUMNS:
        raise _too_wide(path)
    names = list(hints.names or (first.cells if has_header else numbered(reading.width)))
    if len(names) not in (len(first.cells), reading.width):
        raise InputError(f"{path} has {reading.width} columns, but names= has {len(names)}")
    if not hints.names and lines[first.number - 1].startswith("# "):  # by `numpy.savetxt`
        names[0] = names[0].removeprefix("# ")
    unnamed = reading.unnamed if len(names) < reading.width else None
    names = each_once([""] * (unnamed == "labels") + names)
    skipped = reading.top + has_header
    blank = next(index for index, line in enumerate(lines) if line != _SKIPPED)
    return Layout(
        path,
        hints.encoding,
        reading.dialect,
        decimal=_decimal_mark(reading.dialect.delimiter, reading.rows[skipped:]),
        names=tuple(names),
        has_header=has_header,
        titles=reading.top,
        skip=reading.rows[skipped - 1].number if skipped else blank,
        unnamed=unnamed,
        keep_blank_rows=hints.keep_blank_rows,
    )


def total_row(layout: Layout, sample: list[Line]) -> str | None:
    """The last line, if it looks like a spreadsheet's totals."""
    last = ", ".join(sample[-1].cells)
    if not is_compressed(layout.path):
        with open_bytes(layout.path) as file:
            file.seek(max(0, size_of(layout.path) - (1 << 16)))
            last = file.read().decode(layout.encoding, "ignore").rstrip().rpartition("\n")[2]
    return last if _TOTAL.match(last) and not _TOTAL.match(sample[0].cells[0] + ",") else None


def _too_wide(path: str) -> InputError:
    return InputError(
        f"{path} is past the limit of {MOST_COLUMNS:,} columns; check its line ends, or save it "
        "as .npy"
    )


def _is_header(reading: Reading) -> bool:
    """Whether the first row has names where the other rows have numbers."""
    (number, first), below = reading.first, reading.below
    place = f"{reading.sample.path}, line {number}"
    if not below:
        return not any(map(looks_numeric, first))
    labels = [cells[0] for cells in below]
    is_labelled = not first[0] and (
        count_up(labels) or not any(looks_numeric(c) or c in NUMBER_NULLS for c in labels)
    )
    names = above_numbers(first, below)
    words = [cell for cell in names if not looks_numeric(cell)]
    if reading.unnamed or is_labelled or (words and words == names):
        return True
    if words:
        raise InputError(
            f"{place}: {words[0]!r} is not a number, though others in the row are; correct it, "
            "or pass --header if the row names the columns"
        )
    if not is_scale_above(first, below):
        return not any(map(mostly_numeric, zip(*below, strict=False)))
    has_fractions = not any(cells[-1].isdigit() for cells in below)
    if has_fractions and names[0] == "0" and count_up(names):  # as pandas names an array's columns
        return True
    is_header = are_years(names) or (has_fractions and len(below) > 8 and names[-1].isdigit())
    warn(
        f"{place}: {', '.join(names[:3])} could be a header or data, and is read as "
        f"{'a header' if is_header else 'data'}; settle it with --header or --no-header"
    )
    return is_header


def _warn_of_lost_rows(reading: Reading, has_header: bool) -> None:
    """Of those that are taken for titles or for the header, but could be data."""
    path, titles, (number, first) = reading.sample.path, reading.titles, reading.first
    is_table = len(titles) > 8 or sum(sum(map(bool, cells)) > 1 for _, cells in titles) > 1
    last = [cell for at, cells in titles if at == number - 1 for cell in cells if cell]
    kinds = list(map(looks_numeric, last))
    could_be_a_row = any(kinds) if reading.header is None else bool(kinds)  # a point has numbers
    is_like_data = could_be_a_row and kinds == list(map(looks_numeric, first[: len(kinds)]))
    if is_table or (is_like_data and not has_header):
        warn(
            f"{path}: what stands above line {number} is skipped as a title, but could be data; "
            f"complete it, remove it, or pass skip={number - 1} to read_csv"
        )
    labels = [first[0], *(cells[0] for cells in reading.below)]
    could_be_labels = all(map(str.isdigit, labels)) and len(set(labels)) == len(labels) > 2
    is_short = len(last) == len(first) - 1 > 1 and not any(kinds)
    if is_short and could_be_labels and reading.header is None:
        warn(
            f"{path}, line {number - 1} is skipped as a title, but could be a header above row "
            "labels, as R writes them; remove it, or pass --header"
        )
    names = above_numbers(first, reading.below) if reading.header and first[0] else []
    if names and all(map(looks_numeric, names)) and not is_scale_above(first, reading.below):
        warn(
            f"{path}, line {number} is read as the header, but has numbers such as {names[0]}; "
            f"pass header=False if it is data, or skip={number - 1} if it is the header"
        )


def _decimal_mark(delimiter: str, data: list[Line]) -> str:
    with_comma = [
        cell for _, cells in data for cell in cells if "," in cell and looks_numeric(cell)
    ]
    if not with_comma:
        return "."
    points = sum("." in cell and looks_numeric(cell) for _, cells in data for cell in cells)
    # 1,234 could be either, so it is not read as a number at all.
    could_be_thousands = delimiter != ";" and all(map(THOUSANDS.fullmatch, with_comma))
    return "." if points >= len(with_comma) or could_be_thousands else ","
