"""Reads less of a table: the columns that are used, of the row groups that a filter may keep."""

import builtins
import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import TypeGuard

from dryas.formats.table import RowGroupReader, TableReader
from dryas.lambdas.bounds import rule_out
from dryas.lambdas.tree import Call, NotCompiledError, Tree, constants
from dryas.operators.aggregate.folds import Count
from dryas.operators.aggregate.partials import SplitSummaries
from dryas.operators.function import RecordFunction
from dryas.operators.narrow import Filter, RecordStep
from dryas.operators.step import Operator
from dryas.plan.nodes import Source


def narrowed(source: Source, steps: Sequence[Operator], sink: Operator) -> Source:
    if not isinstance(reader := source.read, TableReader):
        return source
    filters = [step.functions[0] for step in takewhile(_is_filter, steps) if _is_filter(step)]
    consumer = [*steps, sink][len(filters)]
    if isinstance(reader, RowGroupReader) and (trees := _trees(filters)):
        parts = reader.without(source.parts, partial(rule_out, trees))
        kept, total = sum(map(len, parts)), sum(map(len, source.parts))
        if kept < total:
            label = f"{source.label}, {kept} of {total} row groups"
            source = replace(source, parts=parts, label=label)
    last = _last_readers(consumer)
    if last is None or len(trees := _trees([*filters, *last])) < len(filters) + len(last):
        return source
    columns = reader.columns
    if not columns or (used := _names_used(trees, list(columns))) is None:
        return source
    reader = reader.only(list(dict.fromkeys(columns[name] for name in used)))
    return replace(source, read=reader, label=f"{source.label}, columns {reader.schema.names}")


def _is_filter(step: object) -> TypeGuard[Filter]:
    return isinstance(step, Filter)


def _last_readers(consumer: object) -> Sequence[RecordFunction] | None:
    """The functions in which the rows end; None if the rows themselves go on."""
    match consumer:
        case RecordStep():
            return consumer.functions
        case SplitSummaries():
            return consumer.readers
    return () if isinstance(consumer, Count) else None


def _trees(functions: Sequence[RecordFunction]) -> list[Tree]:
    """Up to the first function that cannot be read."""
    trees = []
    with suppress(NotCompiledError):
        for function in functions:
            trees.append(function.tree)
    return trees


def _names_used(trees: Sequence[Tree], names: Sequence[str]) -> list[str] | None:
    used = set()
    for tree in trees:
        if (uses := tree.uses()) is None:
            return None
        for call in uses:
            if (name := _column_read(call)) not in names:
                return None
            used.add(name)
    return [name for name in names if name in used]


def _column_read(call: Call) -> str | None:
    match call.function, constants(call):
        case operator.getitem, [str() as name]:
            return name
        case builtins.getattr, [str() as name] if not name.startswith("_"):
            return name
    return None
