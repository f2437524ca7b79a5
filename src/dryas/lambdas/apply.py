"""Applies one of Python's pure functions to columns, where array operations can do that."""

import operator
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, cast

import numpy as np

from dryas.columns.arrow import Arrow, pa
from dryas.columns.concat import interleave, spread
from dryas.columns.frozen import IMMUTABLE
from dryas.columns.kinds import (
    Coded,
    Column,
    Lists,
    Mixed,
    Numbers,
    NumPyRows,
    Objects,
    Repeated,
    Rows,
)
from dryas.columns.records import Records, Shape, shape_of
from dryas.columns.row import Row
from dryas.compiler.ir import Method, NotCompiledError
from dryas.lambdas.operations import arithmetic, containers, dates, numpy_scalars, text
from dryas.lambdas.operations.by_row import Operation, by_row, require
from dryas.lambdas.purity import is_plain, may_be_shared

_FAMILIES: list[dict[Any, Operation]] = [
    each.OPERATIONS for each in (arithmetic, text, dates, containers, numpy_scalars)
]
_SCALARS = IMMUTABLE - {tuple, frozenset, range, slice, bytes, complex}
_SINGLETONS = (None, True, False)


def apply(function: Any, arguments: Sequence[Column], keywords: tuple[str, ...] = ()) -> Column:
    """`function(*row)` for each row. Raises `NotCompiledError` unless that is sure."""
    if (field := _field(function, arguments, keywords)) is not None:
        return field
    if any(map(_may_be_any_kind, arguments)):
        return Objects([])
    require(arguments, "it has no arguments")
    varying = [each for each in arguments if not isinstance(each, Repeated)]
    if not varying:
        return _once(function, arguments, keywords)
    if mixed := [each for each in varying if isinstance(each, Mixed)]:
        return _part_by_part(function, arguments, keywords, mixed[0])
    if any(isinstance(each, Coded) for each in varying):
        return _value_by_value(function, arguments, keywords, varying)
    if not keywords and (result := _in_arrays(function, arguments)) is not None:
        return result
    is_of_objects = isinstance(arguments[0], Objects) and len(varying) == 1
    require(is_of_objects and function in (getattr, operator.getitem), "arrays cannot do it")
    _require_plain(function, arguments)
    return by_row(function, arguments, keywords)


def truth(column: Column) -> Numbers:
    if not len(column):
        return Numbers(np.zeros(0, bool))
    return cast(Numbers, spread(apply(bool, [column])))


def _may_be_any_kind(column: Column) -> bool:
    """Python's scalars, of which a plan has only an example, will be put into arrays."""
    return isinstance(column, Objects) and not len(column) and column.types <= _SCALARS


def _field(function: Any, arguments: Sequence[Any], keywords: tuple[str, ...]) -> Column | None:
    match arguments:
        case [Records() as records, *rest] if all(map(_is_constant, rest)):
            position = records.shape.position(function, list(map(_constant, rest)), keywords)
            if position is not None and -records.width <= position < records.width:
                return records.field(position)
    match function, arguments:
        case Method(name), [Records(shape=shape) as rows, *rest] if shape.cls is Row:
            return None if name in shape.names else _of_rows(name, rows, rest, keywords)
    return None


def _of_rows(
    method: str, rows: Records, arguments: list[Column], keywords: tuple[str, ...]
) -> Column | None:
    names = rows.shape.names
    match method, arguments, keywords:
        case "get", [Repeated(value=str(name)), *default], () if len(default) < 2:
            if name in names:
                return rows.field(names.index(name))
            return default[0] if default else Repeated(None, len(rows))
        case "_replace", _, _ if len(keywords) == len(arguments):
            fields = dict(zip((*names, *keywords), (*rows.stored, *arguments), strict=True))
            return Records(Shape(Row, tuple(fields)), list(fields.values()), len(rows))
    return None


def _is_constant(column: Column) -> bool:
    """Or a list of constants, as in `g.quantile([0.1, 0.9])`."""
    is_list = type(column) is Records and column.shape == Shape(list)
    return all(isinstance(e, Repeated) for e in (cast(Any, column).stored if is_list else [column]))


def _constant(column: Any) -> Any:
    return column.value if isinstance(column, Repeated) else list(map(_constant, column.stored))


def _in_arrays(function: Any, arguments: Sequence[Column]) -> Column | None:
    match function, arguments:
        case operator.not_, [column]:
            return Numbers(~truth(column).array)
        case operator.is_ | operator.is_not, [a, b]:
            return _identity(function, a, b)
        case _, [Records() as items] if function in (min, max) and items.shape.is_sequence:
            return apply(function, items.fields) if items.width > 1 else None
        case _, [_, _, _, *_] if function in (min, max):
            return apply(function, [apply(function, arguments[:-1]), arguments[-1]])
    for operations in _FAMILIES:
        try:
            if function in operations and (result := operations[function](*arguments)) is not None:
                return result
        except TypeError:  # the wrong number of arguments, of which Python has more to say
            return None
    return None


def _identity(function: Any, a: Column, b: Column) -> Column:
    """Columns keep values and not identities, except of these few."""
    constant, column = (a, b) if isinstance(a, Repeated) else (b, a)
    known = isinstance(constant, Repeated) and any(constant.value is s for s in _SINGLETONS)
    require(known or isinstance(column, Objects), "it uses `is` on other than None, True or False")
    if isinstance(column, Objects):
        require(isinstance(constant, Repeated), "it uses `is` on two values of the record")
        return by_row(function, [a, b])
    if column.kind is bool and constant.kind is bool:
        return apply(operator.eq if function is operator.is_ else operator.ne, [a, b])
    return Repeated(function is operator.is_not, len(column))


def _once(function: Any, arguments: Sequence[Column], keywords: tuple[str, ...]) -> Column:
    if function not in (operator.is_, operator.is_not):
        _require_plain(function, arguments)
    (result,) = by_row(function, [each.take(np.zeros(1, np.intp)) for each in arguments], keywords)
    if may_be_shared(function, result):
        return Repeated(result, len(arguments[0]))
    return by_row(function, arguments, keywords)


def _part_by_part(
    function: Any, arguments: Sequence[Column], keywords: tuple[str, ...], mixed: Mixed
) -> Column:
    pieces = []
    for index, part in enumerate(mixed.parts):
        if len(rows := mixed.rows_of(index)) or (index == 0 and not len(mixed)):
            own = [part if each is mixed else each.take(rows) for each in arguments]
            pieces.append((rows, apply(function, own, keywords)))
    return interleave(pieces)


def _value_by_value(
    function: Any, arguments: Sequence[Column], keywords: tuple[str, ...], varying: list[Any]
) -> Column:
    coded = varying[0]
    if len(varying) > 1 or 2 * len(coded.values) >= len(coded):
        decoded = [each.decoded() if isinstance(each, Coded) else each for each in arguments]
        return apply(function, decoded, keywords)

    def of_values(rows: Rows) -> Column:
        own = (each if isinstance(each, Repeated) else coded.values for each in arguments)
        return apply(function, [each.take(rows) for each in own], keywords)

    try:
        result, codes = of_values(np.arange(len(coded.values))), coded.codes
    except NotCompiledError:  # perhaps over a value that no row has
        if (used := np.bincount(coded.codes, minlength=len(coded.values)) > 0).all():
            raise
        result, codes = of_values(np.flatnonzero(used)), (np.cumsum(used) - 1)[coded.codes]
    if isinstance(result, Objects) and function not in (operator.getitem, Method("get")):
        return apply(function, [spread(e) if e is coded else e for e in arguments], keywords)
    return Coded(codes, result) if result.kind is str else result.take(codes)


def _require_plain(function: Any, arguments: Sequence[Column]) -> None:
    """Other classes may do anything in an operator, so only a plain loop may call them."""
    for position, column in enumerate(arguments):
        for cls in _classes_of(column):
            reads_a_field = (
                position == 0
                and function in (getattr, operator.getitem)
                and isinstance(key := arguments[-1], Repeated)
                and (shape_of(cls) or Shape(dict)).position(function, [key.value], ()) is not None
            )
            is_a_class = cls is type and function is isinstance
            require(is_plain(cls) or reads_a_field or is_a_class, "a class may have its own rules")


def _classes_of(column: Column) -> set[type]:
    match column:
        case Objects():
            return column.types
        case Repeated() | Numbers() | Lists():
            return {column.kind}
        case NumPyRows():
            return {column.array.dtype.type if column.array.ndim == 1 else np.ndarray}
        case Records():
            return {column.shape.cls}
        case Arrow() if pa.types.is_decimal(column.array.type):
            return {Decimal}  # whose arithmetic depends on the thread's context
    return set()  # Arrow's other values are of plain types
