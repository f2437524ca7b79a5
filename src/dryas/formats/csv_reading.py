"""The first lines of a file as one dialect divides them, and how well that accounts for them."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

from dryas.formats.csv_cells import (
    NUMBER_NULLS,
    above_numbers,
    count_up,
    is_scale_above,
    looks_numeric,
    mostly_numeric,
)
from dryas.formats.csv_dialect import WHITESPACE, Dialect, Line

_REMARKS = ("# ", "##")


class Sample(NamedTuple):
    path: str
    lines: list[str]  # with their ends
    is_whole: bool


class Fit(IntEnum):
    """From the best to the worst."""

    EVERY_LINE = 0
    BELOW_TITLES = 1
    BROKEN = 2  # the first line is of the table, but another is not
    BELOW_UNCLEAR_TITLES = 3
    BROKEN_BELOW_TITLES = 4
    NONE = 5


def ragged(cells: list[str], width: int) -> str | None:
    if len(cells) == width:
        return None
    has_trailing = len(cells) > width and not any(cells[width:])
    return (
        f"this row has {len(cells)} field{'s' * (len(cells) != 1)}, but the table has {width}; "
        + ("remove its trailing delimiter" if has_trailing else "complete the row, or remove it")
    )


class Reading:
    def __init__(self, sample: Sample, dialect: Dialect, header: bool | None, titled: bool) -> None:
        """`header` is None if it is unknown. Unless `titled`, the first row is of the table."""
        self.sample, self.dialect, self.header = sample, dialect, header
        text = "".join(sample.lines)
        self.rows = list(map(self._with_whole_remark, dialect.rows([text])))
        if not sample.is_whole and len(self.rows) > 1 and dialect.open_value(text):
            del self.rows[-1]  # which is cut short
        self.width = _usual_width(self.rows)
        tops = filter(self._can_be_top, range(len(self.rows) * titled))
        self.top = next(tops, 0)  # the header, or else the first row of data
        self.titles = [row for row in self.rows[: self.top] if not row.cells[0].startswith("#")]
        self.below = [cells for _, cells in self.rows[self.top + 1 :]]
        self.unnamed = self._unnamed_column(self.top)

    @property
    def first(self) -> Line:
        return self.rows[self.top]

    @cached_property
    def fault(self) -> str | None:
        """Of the first row that is neither a title nor of the table."""
        for number, cells in self.titles:
            starts_with_number = looks_numeric(self.first.cells[0])
            lacks_header = self.header is False or (self.header and starts_with_number)
            has_several = bool(self.header) and len(cells) > 1
            if has_several and self._has_clear_header:
                continue
            if has_several and not any(self.first.cells[len(cells) :] or "-"):
                return f"line {self.first.number}: {ragged(self.first.cells, len(cells))}"
            if looks_numeric(_filled(cells)[0]) or (lacks_header and len(cells) > 1):
                return f"line {number}: {ragged(cells, self.width) or 'this row is incomplete'}"
            if (self.header and lacks_header) or (has_several and not self._has_clear_titles):
                return (
                    f"line {number}: this row could be a title, or a header that does not fit the "
                    f"{self.width} fields below it; remove the title, or name every column"
                )
        for number, cells in self.rows[self.top + bool(self.unnamed) :]:
            if complaint := ragged(cells, self.width):
                return f"line {number}: {complaint}"
        return None

    @cached_property
    def fit(self) -> Fit:
        divided = sum(len(cells) > 1 for _, cells in self.rows)
        columns = self.width - (self.unnamed == "trailing")
        if columns == 1 or (self.fault and 2 * divided <= len(self.rows)):
            return Fit.NONE
        if self.fault and len([*self.titles, self.first][0].cells) > 1:
            return Fit.BROKEN
        if self.fault:
            return Fit.BROKEN_BELOW_TITLES if self._has_clear_titles else Fit.NONE
        if not self.titles:
            return Fit.EVERY_LINE
        return Fit.BELOW_TITLES if self._has_clear_titles else Fit.BELOW_UNCLEAR_TITLES

    @cached_property
    def numbers(self) -> float:
        """Their share of the columns."""
        table = [cells[:200] for _, cells in self.rows[-20:] if len(cells) == self.width]
        columns = zip(*table[len(table) > 1 :], strict=True)
        are_numeric = [mostly_numeric(each) for each in columns if set(each) - set(NUMBER_NULLS)]
        return sum(are_numeric) / max(1, len(are_numeric))

    @cached_property
    def text(self) -> str:
        """Of the table."""
        return "".join(self.sample.lines[self.rows[self.top - 1].number if self.top else 0 :])

    @cached_property
    def has_broken_quotes(self) -> bool:
        """The sample may end inside a value, but hardly inside one of a thousand lines."""
        is_whole = self.sample.is_whole
        return any(
            value["after"].strip() if value["closed"] else is_whole or value[0].count("\n") > 1000
            for value in self.dialect.quoted_values(self.text)
        )

    def explains(self, marks: Sequence[str]) -> bool:
        """Whether each is only its delimiter, in quotes, or a comma in numbers or prose."""
        bare = re.sub(self.dialect.quoted_value, lambda v: v["after"] and v[0], self.text)
        if self.dialect.delimiter not in (",", WHITESPACE):
            bare = bare.replace(", ", " ")
        cells = map(str.strip, re.split(f"[{re.escape(self.dialect.borders)}]", bare))
        holds_mark = re.compile(f"[{re.escape(''.join(marks))}]").search
        return all(map(looks_numeric, filter(holds_mark, cells)))

    @cached_property
    def _has_clear_header(self) -> bool:
        return bool(self.unnamed) or self._names_numbers(self.top)

    @cached_property
    def _has_clear_titles(self) -> bool:
        """They are set apart, or what follows them is plainly the start of a table."""
        if self.top and self.rows[self.top - 1].number < self.first.number - 1:
            return True
        return self._has_clear_header or (not self.header and self.numbers > 0)

    def _names_numbers(self, index: int) -> bool:
        row, below = self._cells_at(index), [cells for _, cells in self.rows[index + 1 :]]
        names = above_numbers(row, below)
        are_words = bool(names) and 2 * sum(map(looks_numeric, names)) <= len(names)
        return are_words or is_scale_above(row, below)

    def _can_be_top(self, index: int) -> bool:
        cells = self.rows[index].cells
        if cells[0].startswith(_REMARKS) and not any(map(looks_numeric, cells)):
            return len(cells) == self.width and self._is_header_in_a_remark(index)
        if len(cells) != self.width:
            return self._unnamed_column(index) is not None
        is_padded = not cells[-1] and 2 * len(_filled(cells)) <= self.width  # by a spreadsheet
        if not is_padded or self.header is False or looks_numeric(_filled(cells)[0]):
            return True
        following = self._cells_at(index + 1)
        is_above_data = any(map(looks_numeric, following)) and not self._names_numbers(index + 1)
        return bool(self.header) and is_above_data

    def _is_header_in_a_remark(self, index: int) -> bool:
        """As `numpy.savetxt` writes one: the last remark, with no prose in it or header below."""
        if not self.header or "".join(self._cells_at(index + 1)).startswith(_REMARKS):
            return False
        is_prose = ", " in self._line_of(index) and ", " not in self._line_of(index + 1)
        has_data_below = any(map(looks_numeric, self._cells_at(index + 1)))
        return (has_data_below or not is_prose) and not self._names_numbers(index + 1)

    def _unnamed_column(self, index: int) -> Literal["labels", "trailing"] | None:
        """What a header lacks if it is one short: R's row labels, or a delimiter after each row."""
        names, following = self._cells_at(index), self._cells_at(index + 1)
        is_short = len(names) + 1 == len(following) == self.width > 1
        if self.header is False or not is_short or names[0].startswith("#"):
            return None
        below = [cells for _, cells in self.rows[index + 1 :] if len(cells) == self.width]
        if not any(cells[-1] for cells in below):
            return None if self._names_numbers(index + 1) else "trailing"
        labels, delimiter = [cells[0] for cells in below], self.dialect.delimiter
        if len(set(labels)) < len(labels) or not all(
            map(looks_numeric, above_numbers(following, below[1:]))
        ):
            return None  # a label does not repeat, and a title has a header below it
        if self.starts_with_quotes(index):
            return "labels"
        # One name above two fields could be a title, or a column with decimal commas.
        are_names = not mostly_numeric(labels) and self.numbers > 0
        are_names &= self.width > 2 or (delimiter == "\t" and bool(self.header))
        are_numbered = len(labels) > 1 and count_up(labels) and (self.width, delimiter) != (2, ",")
        if self.header and delimiter != "," and self.width > 2:  # then rows may have been left out
            are_numbered = len(labels) > 1 and all(map(str.isdigit, labels))
        is_header = self.header or not any(map(looks_numeric, names))
        return "labels" if is_header and (are_names or are_numbered) else None

    def starts_with_quotes(self, index: int) -> bool:
        """This row and the next, as R's names and labels do."""
        return all(self._line_of(each).startswith('"') for each in (index, index + 1))

    def _cells_at(self, index: int) -> list[str]:
        return self.rows[index].cells if index < len(self.rows) else []

    def _line_of(self, index: int) -> str:
        return self.sample.lines[self.rows[index].number - 1] if index < len(self.rows) else ""

    def _with_whole_remark(self, row: Line) -> Line:
        """In `# x y`, the mark is no cell of its own."""
        mark, *words = row.cells
        is_remark = mark == "#" and words and not any(map(looks_numeric, words))
        if is_remark and self.dialect.delimiter == WHITESPACE:
            return Line(row.number, [f"# {words[0]}", *words[1:]])
        return row


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _usual_width(rows: list[Line]) -> int:
    """The commonest width, where rows that hold numbers count for more than titles can."""
    votes: Counter[int] = Counter()
    for _, cells in rows:
        if not cells[0].startswith("#") or looks_numeric(cells[-1]):
            votes[len(cells)] += 1 if len(cells) == 1 and not looks_numeric(cells[0]) else 3
    return max(votes, key=votes.__getitem__, default=len(rows[-1].cells) if rows else 1)
