"""A function as a value that can be compared, to tell that two functions compute the same key."""

import datetime as dt
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.frozen import IMMUTABLE
from dryas.columns.records import Shape
from dryas.columns.row import Row
from dryas.compiler.ir import Constant, Method
from dryas.lambdas.purity import function_named, is_pure, name_of
from dryas.lambdas.translate import tree_of
from dryas.lambdas.tree import Argument, Call, If, Node, Tree

RECORD = "the record"
_LARGEST = 200  # calls
_MOST_BITS = 2000  # Python may refuse to print a longer integer
_SHAPES: dict[str, type] = {"tuple": tuple, "list": list, "dict": dict, "Row": Row}


class Applied(NamedTuple):
    function: Any
    arguments: tuple[Hashable, ...]
    keywords: tuple[str, ...] = ()


def is_literal(value: Any) -> bool:
    """Whether its type and its `repr` say all that there is to know of it."""
    if type(value) not in IMMUTABLE:
        return False
    match value:
        case tuple() | frozenset():
            return all(map(is_literal, value))
        case slice() | range():
            return is_literal((value.start, value.stop, value.step))
        case dt.datetime() | dt.time():
            zone = type(value.tzinfo)
            return value.tzinfo is None or zone is dt.timezone or zone.__module__ == "zoneinfo"
        case int():
            return value.bit_length() <= _MOST_BITS
    return bool(value == value)  # NaNs print alike, whatever their signs


def constant(literal: Any) -> Hashable:
    """As text, since 1, 1.0 and True are equal and yet not the same; and so are 0.0 and −0.0."""
    with np.printoptions(legacy=False):  # which would round
        return type(literal).__name__, repr(literal)


def item(expression: Hashable, key: Any) -> Hashable:
    return Applied(operator.getitem, (expression, constant(key)))


def attribute(expression: Hashable, name: str) -> Hashable:
    return Applied(getattr, (expression, constant(name)))


def expression_of(function: Callable[[Any], Any]) -> Hashable:
    """Any part that is not plain, or that branches, equals only itself."""
    if (tree := tree_of(function)) is None:
        return object()
    budget, changed = iter(range(_LARGEST)), _given_away(tree)

    def convert(node: Node | None) -> Hashable:
        if isinstance(node, Argument):
            return RECORD
        if isinstance(node, Constant) and is_literal(node.value):
            return constant(node.value)
        is_plain = isinstance(node, Call) and is_pure(node.function) and node not in changed
        if isinstance(node, Call) and is_plain and next(budget, None) is not None:
            return Applied(node.function, tuple(map(convert, node.arguments)), node.keywords)
        return object()

    return convert(tree.body.result)


def _given_away(tree: Tree) -> set[Node]:
    """The values that it makes and an unknown call gets, which may change them, as `sort` does."""
    pending = [
        each for call in tree.calls() if not is_pure(call.function) for each in call.arguments
    ]
    found: set[Node] = set()
    while pending:
        if (node := pending.pop()) in found or _is_a_field(node):
            continue
        found.add(node)
        if isinstance(node, Call):
            pending += node.arguments
        elif isinstance(node, If):
            pending += filter(None, (node.then.result, node.otherwise.result))
    return found


def _is_a_field(node: Node) -> bool:
    while isinstance(node, Call) and node.function in (getattr, operator.getitem):
        node = node.arguments[0]
    return isinstance(node, Argument | Constant)


def substituted(expression: Hashable, record: Hashable) -> Hashable:
    """The expression, of `record` in place of the record."""
    if isinstance(expression, Applied):
        arguments = tuple(substituted(each, record) for each in expression.arguments)
        return expression._replace(arguments=arguments)
    return record if expression == RECORD else expression


def after(expression: Hashable, result: Hashable) -> Iterator[Hashable]:
    """Expressions of a function's result that equal this expression of its argument."""
    for path, part in _parts(RECORD, result):
        if part == expression:
            yield path
    if isinstance(expression, Applied):
        arguments = [next(after(each, result), None) for each in expression.arguments]
        if None not in arguments:
            yield expression._replace(arguments=tuple(arguments))
    elif isinstance(expression, tuple):
        yield expression


def as_json(expression: Hashable) -> Any:
    """None, if it has a part that equals only itself."""
    if not isinstance(expression, Applied):
        if isinstance(expression, tuple):
            return list(expression)
        return RECORD if expression == RECORD else None
    function, arguments = expression.function, list(map(as_json, expression.arguments))
    call: Any
    if isinstance(function, Shape):
        if not all(isinstance(name, str) for name in function.names):
            return None
        cls = function.cls
        name = cls.__name__ if cls in _SHAPES.values() else f"{cls.__module__}.{cls.__qualname__}"
        call = {"record": name, "names": list(function.names)}
    else:
        call = {"method": function.name} if isinstance(function, Method) else name_of(function)
    described = {"call": call, "arguments": arguments, "keywords": list(expression.keywords)}
    return None if None in arguments else described


def of_json(described: Any, classes: Mapping[str, type]) -> Hashable:
    """It is only ever compared, and never run."""
    if not isinstance(described, dict):
        return tuple(described) if isinstance(described, list) else RECORD
    if isinstance(call := described["call"], str):
        function = function_named(call)
    elif "method" in call:
        function = Method(call["method"])
    else:
        function = Shape({**classes, **_SHAPES}.get(call["record"], object), tuple(call["names"]))
    arguments = tuple(of_json(each, classes) for each in described["arguments"])
    return Applied(function, arguments, tuple(described["keywords"]))


def _parts(path: Hashable, value: Hashable) -> Iterator[tuple[Hashable, Hashable]]:
    yield path, value
    if isinstance(value, Applied) and isinstance(shape := value.function, Shape):
        for position, part in enumerate(value.arguments):
            if shape.is_sequence:
                yield from _parts(item(path, position), part)
            if shape.names:
                read = item if shape.cls is dict else attribute
                yield from _parts(read(path, shape.names[position]), part)
