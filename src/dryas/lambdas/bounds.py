"""Proves from its columns' least and greatest values that a filter keeps no row of a table."""

import datetime as dt
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from dryas.columns.records import Shape
from dryas.compiler.ir import Constant, unpack
from dryas.lambdas.tree import Call, If, Node, Suite, Tree

_MIRRORED = {
    operator.lt: operator.gt,
    operator.le: operator.ge,
    operator.gt: operator.lt,
    operator.ge: operator.le,
    operator.eq: operator.eq,
    operator.ne: operator.ne,
}
_EITHER = frozenset({True, False})


class Bounds(Protocol):
    """Of one column. NaN lies outside them."""

    @property
    def least(self) -> Any: ...
    @property
    def greatest(self) -> Any: ...
    @property
    def has_nulls(self) -> bool: ...


class _Field(NamedTuple):
    name: str


class _Built(NamedTuple):
    """A tuple, such as the pair in which a filter that has passed a join gets its row."""

    shape: Shape
    items: list[Any]


class _UnknownError(Exception):
    """The filter does something else, which could raise."""


def rule_out(filters: Sequence[Tree], bounds: Callable[[str], Bounds | None]) -> bool:
    """Whether every row fails one of the filters, and none makes a filter raise before that."""
    try:
        return any(True not in _Prover(tree, bounds).run(tree.body, {}, set()) for tree in filters)
    except _UnknownError:
        return False


def names_in(filters: Sequence[Tree]) -> set[str]:
    """All those whose bounds `rule_out` may ask for, and perhaps other text."""
    arguments = (each for tree in filters for call in tree.calls() for each in call.arguments)
    return {e.value for e in arguments if isinstance(e, Constant) and isinstance(e.value, str)}


class _Prover:
    """A node's value is a column's name, or the set of truth values that it may have."""

    def __init__(self, tree: Tree, bounds: Callable[[str], Bounds | None]) -> None:
        self._record, self._bounds = tree.argument, bounds

    def run(self, suite: Suite, known: dict[Node, Any], present: set[str]) -> frozenset[bool]:
        for step in suite.steps:
            find = self._branch if isinstance(step, If) else self._call
            known[step] = find(step, known, present)  # type: ignore[arg-type]
        return _truths(suite.result, known)

    def _branch(self, branch: If, known: dict[Node, Any], present: set[str]) -> frozenset[bool]:
        outcomes: set[bool] = set()
        for verdict in _truths(test := branch.test, known):
            sure = set(present)
            if isinstance(test, Call) and test.function is (operator.is_, operator.is_not)[verdict]:
                sure.add(known[test.arguments[0]].name)
            suite = branch.then if verdict else branch.otherwise
            outcomes |= self.run(suite, {**known, test: frozenset({verdict})}, sure)
        return frozenset(outcomes)

    def _call(self, call: Call, known: dict[Node, Any], present: set[str]) -> Any:
        function = call.function
        match [known.get(each, each) for each in call.arguments]:
            case [record, Constant(str() as name)] if record is self._record:
                if function in (getattr, operator.getitem) and self._bounds(name):
                    return _Field(name)
            case items if isinstance(function, Shape) and issubclass(function.cls, tuple):
                return _Built(function, items)
            case [_Built(shape, items), Constant(key)] if function is unpack and key == len(items):
                return _Built(shape, items)
            case [_Built(shape, items), Constant(key)]:
                position = shape.position(function, [key], ())
                if position is not None and 0 <= position < len(items):
                    return items[position]
            case [frozenset() as truths] if function in (bool, operator.not_):
                return frozenset(map(function, truths))
            case [_Field(), Constant(None)] if function in (operator.is_, operator.is_not):
                return _EITHER
            case [_Field(name), Constant(value)] if function in _MIRRORED:
                return self._compare(function, name, value, present)
            case [Constant(value), _Field(name)] if function in _MIRRORED:
                return self._compare(_MIRRORED[function], name, value, present)
            case [Constant(tuple() | frozenset() as values), _Field(name)]:
                if function is operator.contains:
                    each = (self._compare(operator.eq, name, value, present) for value in values)
                    return frozenset({False}).union(*each)
        raise _UnknownError

    def _compare(self, function: Any, name: str, value: Any, present: set[str]) -> frozenset[bool]:
        if (bounds := self._bounds(name)) is None:
            raise _UnknownError
        least, greatest = bounds.least, bounds.greatest
        types = {type(least), type(value)}
        comparable = types <= {int, float} or types in ({str}, {dt.date}, {dt.datetime})
        nulls_raise = function not in (operator.eq, operator.ne) and name not in present
        if not comparable or getattr(value, "tzinfo", None) or (bounds.has_nulls and nulls_raise):
            raise _UnknownError
        if function is operator.eq:
            possible = least <= value <= greatest
        else:
            possible = (
                function is operator.ne or function(least, value) or function(greatest, value)
            )
        return _EITHER if possible else frozenset({False})


def _truths(node: Node | None, known: dict[Node, Any]) -> frozenset[bool]:
    if isinstance(node, Constant) and type(node.value) is bool:
        return frozenset({node.value})
    if node is None or not isinstance(truths := known.get(node), frozenset):
        raise _UnknownError
    return truths
