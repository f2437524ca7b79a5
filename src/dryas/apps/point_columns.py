"""Chooses the columns of a table that are the points' coordinates."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from dryas.apps import point_tables
from dryas.apps.point_tables import Field
from dryas.errors import InputError, warn
from dryas.formats.csv_cells import resemble_numbers
from dryas.formats.names import find_column, numbered

ADDED = "cluster", "distance"  # the last columns of a table that k-means has written


class Choice(NamedTuple):
    """What the user has said. Without `wanted`, the coordinates are the numeric columns."""

    wanted: Sequence[str] | None = None  # by name, or by position from 1
    apart: str | None = None  # a column with another use, such as the weights
    like: Sequence[str] = ()  # the coordinates of some centers, which the table may have too

    def spared(self, where: str, names: Sequence[str]) -> set[int]:
        """The positions of columns that are no coordinates, whatever they hold."""
        theirs = {re.sub(r"\[\d+\]$", "", name) for name in self.like}
        if theirs and theirs <= set(names):
            return {position for position, name in enumerate(names) if name not in theirs}
        if self.apart is None:
            return set()
        position = find_column(where, names, self.apart)
        return {position, position + 1} if tuple(names[position:]) == ADDED else {position}


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns are the coordinates."""

    names: tuple[str, ...]  # of all the columns
    named: bool  # or else they are column1, column2, …
    chosen: tuple[int, ...]
    left_out: tuple[str, ...] = ()  # not asked for and not numeric
    lengths: tuple[int | None, ...] = ()  # of each chosen column's lists, if any holds lists

    @property
    def chosen_names(self) -> tuple[str, ...]:
        """One for each coordinate."""
        names: list[str] = []
        for position, length in zip_longest(self.chosen, self.lengths):
            name = self.names[position]
            names += [name] if length is None else (f"{name}[{at}]" for at in range(length))
        return tuple(names)


def choose_columns(
    where: str, names: Sequence[str] | None, numeric: Sequence[bool], choice: Choice
) -> Columns:
    all_names = tuple(names or numbered(len(numeric)))
    if (wanted := choice.wanted) is not None:
        chosen = tuple(at for name in wanted for at in _span(where, all_names, name))
        if not chosen or len(set(chosen)) < len(chosen):
            raise InputError(f"columns must name one or more columns, each once: {list(wanted)}")
        return Columns(all_names, names is not None, chosen)
    spared = choice.spared(where, all_names)
    others = [position for position in range(len(all_names)) if position not in spared]
    chosen = tuple(position for position in others if numeric[position])
    if not chosen:
        raise InputError(f"{where} has no column of numbers; check its separators and its header")
    if tuple(all_names[position] for position in chosen[-2:]) == ADDED:
        warn(
            f"{where}: cluster and distance count as coordinates; if they are not, choose --columns"
        )
    left_out = tuple(all_names[position] for position in others if not numeric[position])
    return Columns(all_names, names is not None, chosen, left_out)


def choose_fields(
    where: str, fields: Sequence[Field], choice: Choice, head: Callable[[], Any]
) -> Columns:
    """As `choose_columns`, where some may hold lists. `head` gives a batch of the first rows."""
    names, usual = [field.name for field in fields], []
    if choice.wanted is None:
        spared = choice.spared(where, names)
        usable = [f._replace(is_label=True) if i in spared else f for i, f in enumerate(fields)]
        usual = point_tables.usual_choice(where, usable)
    columns = choose_columns(where, names, usual, choice)
    chosen = [fields[position] for position in columns.chosen]
    if odd := [field.name for field in chosen if field.dtype is None]:
        raise InputError(f"{where}: {odd[0]!r} is not a column of numbers")
    if usual and (others := [f.name for f in usable if not (f.dtype or f.is_label)]):
        _warn_of_numbers_as_text(where, others, head())
    if not any(field.is_list for field in chosen):
        return columns
    measure = partial(point_tables.list_length, head(), where=where)
    return replace(columns, lengths=tuple(measure(f.name) if f.is_list else None for f in chosen))


def _warn_of_numbers_as_text(where: str, names: list[str], batch: Any) -> None:
    for name in names:
        if "string" not in str(batch.column(name).type):
            continue
        cells = batch.column(name)[:100].drop_null().to_pylist()
        if resemble_numbers([cell for cell in cells if isinstance(cell, str)]):
            warn(
                f"{where}: {name!r} is left out, since it holds its numbers as text; convert it, "
                "or choose --columns"
            )


def _span(where: str, names: Sequence[str], name: str) -> range:
    """One column, or those from one position to another, as in 2-11."""
    is_span = name not in names and re.fullmatch(r"\s*\d+-\d+\s*", str(name))
    ends = [find_column(where, names, end) for end in (name.split("-") if is_span else [name])]
    return range(min(ends), max(ends) + 1)
