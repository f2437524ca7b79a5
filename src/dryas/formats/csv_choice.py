"""Chooses among the ways to read delimited text, and says so where a second way fits as well."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import eq
from typing import NamedTuple

from dryas.errors import InputError, warn
from dryas.formats.csv_cells import looks_numeric
from dryas.formats.csv_dialect import OFTEN_UNQUOTED, WHITESPACE, Dialect
from dryas.formats.csv_reading import Fit, Reading, Sample
from dryas.formats.files import suffix_of

DELIMITERS = ("\t", ";", "|", ",", WHITESPACE)  # the rarer in text come first
_BY_SUFFIX = {".csv": ",;", ".tsv": "\t", ".tab": "\t", ".psv": "|"}


class Hints(NamedTuple):
    """What the user has said about a file. None leaves it to be found out."""

    header: bool | None = None
    names: Sequence[str] | None = None
    delimiter: str | None = None
    comment: str | None = None
    encoding: str = "utf-8"
    quote: str | None = '"'  # here None means that nothing is quoted
    escape: str | None = None
    skip: int | None = None
    keep_blank_rows: bool | None = False  # None skips them with a warning


def best_reading(sample: Sample, hints: Hints, *, may_be_one_column: bool = True) -> Reading:
    """It may have a fault, which is then the file's and not that of the choice."""
    marks = [mark for mark in (hints.delimiter, hints.quote, hints.escape) if mark is not None]
    if len(set(marks)) < len(marks) or not all(
        re.fullmatch(r"[^\r\n\x80-\U0010ffff]", m) for m in marks
    ):
        raise InputError(f"a delimiter, quote or escape is one ASCII character of its own: {marks}")
    read = partial(_reading, sample, hints)
    if hints.delimiter is not None:
        return read(hints.delimiter)
    text, named = "".join(sample.lines), _BY_SUFFIX.get(suffix_of(sample.path), "")
    readings = (read(each) for each in DELIMITERS if each in text and each not in marks)
    tables = {each.dialect.delimiter: each for each in readings if each.fit < Fit.NONE}
    if named in OFTEN_UNQUOTED and named in tables:
        return tables[named]
    if len(tables) > 1 and any(not (r.has_broken_quotes or r.fault) for r in tables.values()):
        tables = {mark: each for mark, each in tables.items() if not each.has_broken_quotes}
    if WHITESPACE in tables and _spaces_are_text(tables, named, may_be_one_column):
        del tables[WHITESPACE]
    if not may_be_one_column:
        return _best(tables, named) if tables else read(WHITESPACE)
    if tables:
        return _or_one_column(_best(tables, named), named, hints)
    column = read(named[:1] or ",")
    with_decimal_commas = read(";") if column.fault and hints.header else column
    return with_decimal_commas if _is_all_numbers(with_decimal_commas) else column


def _reading(sample: Sample, hints: Hints, delimiter: str) -> Reading:
    """Where the usual quoting breaks down, Spark's backslashes or no quoting at all may not."""
    read = partial(Reading, sample, header=hints.header, titled=hints.skip is None)
    dialect = Dialect(delimiter, hints.comment, hints.quote, hints.escape)
    usual = read(dialect)
    if hints.escape and hints.quote:  # Spark quotes a value for its quotes, and others escape them
        has_bare_quotes = not usual.explains(hints.quote)
        as_spark = usual if has_bare_quotes else read(replace(dialect, escapes_bare_values=False))
        return usual if as_spark.fault else as_spark
    if not usual.has_broken_quotes:
        return usual
    others = [replace(dialect, escape="\\", escapes_bare_values=False)]
    if delimiter in OFTEN_UNQUOTED and not re.match(
        rf'"[^"]*"[{re.escape(dialect.borders)}]', usual.text
    ):
        others.append(replace(dialect, quote=None))
    whole = (r for r in map(read, others) if not r.has_broken_quotes and not r.fault)
    return next(whole, usual)


def _spaces_are_text(tables: dict[str, Reading], named: str, may_be_one_column: bool) -> bool:
    """Values often hold spaces, so they divide columns only if no other delimiter does as well."""
    spaced, others = tables[WHITESPACE], {m: r for m, r in tables.items() if m != WHITESPACE}
    if may_be_one_column and not spaced.numbers and (others or spaced.fit):
        return True
    sound = [mark for mark, each in others.items() if not each.fault]
    if sound and (spaced.fault or (spaced.unnamed and not spaced.explains(sound))):
        return True
    if (tabbed := others.pop("\t", None)) and not tabbed.fault:
        return spaced.numbers < 1 or spaced.width <= tabbed.width
    for mark, other in others.items():
        has_as_many = round(other.numbers * other.width) >= round(spaced.numbers * spaced.width)
        is_likelier = other.fit <= Fit.BROKEN and (has_as_many or mark in named)
        is_as_good = has_as_many and other.fit <= spaced.fit and spaced.numbers < 1
        if is_as_good or (is_likelier and not spaced.explains(mark)):
            return True
    return False


def _best(tables: dict[str, Reading], named: str) -> Reading:
    if len(tables) == 1:
        return next(iter(tables.values()))
    reach = {mark: (each.fit, each.top) for mark, each in tables.items()}
    # Whether each leaves quotes unexplained, and the delimiters of the others.
    loose = {m: (not r.explains('"'), not r.explains(list(tables))) for m, r in tables.items()}

    def rank(mark: str) -> tuple[object, ...]:
        reading = tables[mark]
        # Only a header vouches for the first line; without one, the neatest reading wins.
        first = (reading.fit > Fit.BELOW_TITLES, loose[mark]) if not reading.header else ()
        return first, reach[mark], loose[mark], -reading.numbers, mark not in named

    best, *others = sorted(tables, key=rank)
    for mark in others:
        is_level = reach[mark] <= reach[best] and (
            loose[mark] <= loose[best] or (best == WHITESPACE and mark in named)
        )
        is_neater = tables[mark].fit <= Fit.BELOW_TITLES and loose[mark] < loose[best]
        if (is_level or is_neater) and mark != WHITESPACE and not tables[mark].fault:
            warn_of_both(tables[best], tables[mark])
            break
    return tables[best]


def _or_one_column(table: Reading, named: str, hints: Hints) -> Reading:
    """Any text is also one column, whose values hold spaces, or that delimiter below its name."""
    delimiter = table.dialect.delimiter
    if delimiter == WHITESPACE and table.numbers < 1:
        is_table = table.numbers > 0 and not (named and table.fault)
        is_clear = table.numbers == 0 if named else table.numbers > 0
    elif table.fit == Fit.BELOW_UNCLEAR_TITLES:  # a header's names do not come again below it
        is_table = not any(any(map(eq, table.first.cells, cells)) for cells in table.below)
        is_clear = is_table and delimiter == named[:1] and ", " not in table.text
        is_table = is_table or not hints.header or delimiter == ","
    elif len(table.titles) == 1 and delimiter == "," and table.width == 2:
        is_table, is_clear = True, not all(map(looks_numeric, table.text.split()))
    else:
        return table
    column = _reading(table.sample, hints, ";" if delimiter == "," else ",")
    if column.width > 1 or column.fault or (table.explains('"') and not column.explains('"')):
        return table
    chosen, other = (table, column) if is_table else (column, table)
    if not is_clear:
        warn_of_both(chosen, other)
    return chosen


def _is_all_numbers(column: Reading) -> bool:
    return column.width == 1 and all(looks_numeric(cells[0]) for cells in column.below)


def warn_of_both(chosen: Reading, other: Reading) -> None:
    def described(reading: Reading) -> str:
        columns = f"{reading.width} column{'s' * (reading.width > 1)}"
        title = " below a title" * bool(reading.titles)
        return f"{columns}{title} (delimiter={reading.dialect.delimiter!r})"

    warn(
        f"{chosen.sample.path} is read as {described(chosen)}, but could also be "
        f"{described(other)}; settle it with delimiter= or --delimiter"
    )
