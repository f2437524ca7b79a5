"""Puts together again the displays that bytecode builds piece by piece.

A large list, dict or set of constants becomes one `Op.LITERAL`, so that it is made once and takes
no time to compile. A tuple such as `(*a, b)` becomes a sum of tuples, so that its length is known.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from dryas.columns.records import Shape
from dryas.compiler import ir
from dryas.compiler.ir import Constant, Method, Op

_MOST_ITEMS = 16  # of one that is as well made item by item
_MOST_KEYS = 4  # of a dict that would not live in registers
_FEW = 8
_MAKERS: dict[Any, Any] = {
    Shape(list): lambda *items: list(items),
    Shape(tuple): lambda *items: items,
    Op.SET: lambda *items: set(items),
    Op.DICT: lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    Op.MERGED: lambda *mappings: {key: one for each in mappings for key, one in each.items()},
}
_FILLERS = {Method("append"): list, Method("extend"): list, operator.setitem: dict}
_FILLERS |= {Method("add"): set, Method("update"): set}


class Few(frozenset[Any]):
    """The right side of `x in {"a", "b"}`, with which `x` is best compared one by one."""


class _Display(NamedTuple):
    value: Any
    statements: list[ir.Assign]


def with_literals(statements: list[ir.Assign]) -> list[ir.Assign]:
    displays: dict[ir.Operand, _Display] = {}  # that are still being filled
    finished: list[tuple[ir.Operand, _Display]] = []
    for statement in (statements := _with_sums(statements)):
        _mark_few(statement)
        if not _takes_part(statement, displays):
            finished += [(one, displays.pop(one)) for one in statement.arguments if one in displays]
    dropped: set[ir.Assign] = set()
    for name, (value, (*earlier, last)) in [*finished, *displays.items()]:
        if _is_large(value):
            dropped.update(earlier)
            last.target, last.function = str(name), Op.LITERAL
            last.arguments = (Constant(Constant(value)),)  # twice, so that it is not yet captured
    return [each for each in statements if each not in dropped]


def parts_of(value: Any) -> Iterator[Any]:
    """Itself, and all that it holds but a dict's keys."""
    yield value
    if isinstance(value, list | tuple | set | frozenset | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from parts_of(each)


def _with_sums(statements: list[ir.Assign]) -> list[ir.Assign]:
    listed = {each.arguments[0] for each in statements if each.function is tuple}
    sums: dict[ir.Operand, str] = {}  # in place of each list, so far
    rewritten: list[ir.Assign] = []
    for each in statements:
        name = each.arguments[0] if each.arguments else ""
        if each.target in listed and each.function == Shape(list):
            sums[each.target], each.function = each.target, Shape(tuple)
        elif name in sums and each.function is tuple:
            each.arguments = (sums.pop(name),)
        elif name in sums:
            maker = tuple if each.function == Method("extend") else Shape(tuple)
            part = replace(
                each, target=f"{each.target}+", function=maker, arguments=each.arguments[1:]
            )
            rewritten.append(part)
            each.function, each.arguments = operator.add, (sums[name], part.target)
            sums[name] = each.target
        rewritten.append(each)
    return rewritten


def _takes_part(statement: ir.Assign, displays: dict[ir.Operand, _Display]) -> bool:
    """Whether it only makes or fills a display of constants. If so, it is carried out."""
    function, arguments = statement.function, statement.arguments
    inner = [each for each in arguments if each in displays]
    constants = [each.value for each in arguments if isinstance(each, Constant)]
    if len({*inner}) + len(constants) < len(arguments) or not all(map(_is_plain, constants)):
        return False
    values = [one.value if isinstance(one, Constant) else displays[one].value for one in arguments]
    try:
        if function in _MAKERS:
            name, value = statement.target, _MAKERS[function](*values)
        elif (
            function in _FILLERS and arguments[0] in inner and type(values[0]) is _FILLERS[function]
        ):
            name, value = str(arguments[0]), values[0]
            function(*values)
        else:
            return False
    except (TypeError, AttributeError):
        for each in inner:  # which may be half filled
            del displays[each]
        return False
    earlier = [one for each in inner for one in displays.pop(each).statements]
    displays[name] = _Display(value, [*earlier, statement])
    return True


def _is_plain(constant: Any) -> bool:
    return all(
        abs(each) < 2**63
        if type(each) is int
        else not isinstance(each, complex | type(...) | slice)
        for each in parts_of(constant)
    )


def _is_large(value: Any) -> bool:
    if type(value) is dict and set(map(type, value)) != {str}:
        return len(value) > _MOST_KEYS
    if type(value) is set:
        return len(value) > 2
    if type(value) is dict and len(value) <= _MOST_ITEMS:
        return any(map(_is_large, value.values()))
    return type(value) is not tuple and len(list(parts_of(value))) > 1 + _MOST_ITEMS


def _mark_few(statement: ir.Assign) -> None:
    if statement.function is operator.contains:
        members: Any = getattr(statement.arguments[0], "value", None)
        is_few = type(members) is frozenset and len(members) <= _FEW
        if is_few and any(all(type(one) is cls for one in members) for cls in (str, int)):
            statement.arguments = Constant(Few(members)), statement.arguments[1]
