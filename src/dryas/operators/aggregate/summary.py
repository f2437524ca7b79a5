"""What stands in for a `Group` where its selectors ask only for its key, its size and its folds."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from dryas.columns.records import Shape
from dryas.compiler.ir import Constant, Method, invoke
from dryas.lambdas.expressions import is_literal
from dryas.lambdas.tree import Call, If, Node, Tree
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.group import FoldableGroup
from dryas.operators.aggregate.partial_folds import Failed
from dryas.reflection.closures import closure_values

_OWN_FIELDS = 2  # the key and the count come before the folds
_FOLDS = "sum mean min max first reduce median quantile var std count_distinct top".split()
_GETTERS = (operator.itemgetter, operator.attrgetter)


def identity_of(request: Request) -> Hashable:
    """Finds its fold again in any process. Requests that share one need not be the same."""
    return request.name, _label(request.f), _label(request.key), *request[3:]


class Summary(FoldableGroup[Any]):
    def __init__(self, identities: tuple[Hashable, ...], fields: tuple[Any, ...]) -> None:
        self._identities = identities
        self.key, self._count, *self._values = fields

    def __len__(self) -> int:
        return int(self._count)

    def __repr__(self) -> str:
        return f"Group(key={self.key!r}, {len(self)} records)"

    def _answer(self, request: Request) -> Any:
        value = self._values[self._identities.index(identity_of(request))]
        if isinstance(value, Failed):
            raise value.envelope.error
        is_new_list = request.name in ("top", "quantile") and type(value) is list
        return value.copy() if is_new_list else value  # which the selector may change

    count = __len__


class _Asked(FoldableGroup[Any]):
    """Each method returns its request."""

    def _answer(self, request: Request) -> Request:
        return request


@dataclass(frozen=True)
class SummaryShape(Shape):
    """Its names are the identities of the requests."""

    def build(self, rows: Iterator[tuple[Any, ...]]) -> Iterator[Any]:
        return map(partial(Summary, self.names), rows)

    def position(
        self, function: Callable[..., Any], arguments: Sequence[Any], keywords: Sequence[str]
    ) -> int | None:
        if (own := _own_field(function, arguments)) is not None:
            return own
        request = _request(function, arguments, tuple(keywords))
        return None if request is None else _OWN_FIELDS + self.names.index(identity_of(request))


def requests_of(selectors: Iterable[Tree | None]) -> list[Request] | None:
    """The folds that these functions of a group ask for.

    None if one needs the records too, or if a summary could not tell two of the folds apart.
    """
    requests: dict[Hashable, Request] = {}
    for tree in selectors:
        if tree is None or _passes_on(tree):
            return None
        for call in (each for each in tree.calls() if tree.argument in each.arguments):
            constants = (_constant(each, tree) for each in call.arguments[1:])
            arguments = [each.value for each in constants if each is not None]
            if len(arguments) != len(call.arguments) - 1:
                return None
            if _own_field(call.function, arguments) is not None:
                continue
            if (request := _request(call.function, arguments, call.keywords)) is None:
                return None
            known = requests.setdefault(identity_of(request), request)
            if not (_is_same(known.f, request.f) and _is_same(known.key, request.key)):
                return None
    return list(requests.values())


def _passes_on(tree: Tree) -> bool:
    """Whether it returns or tests the group itself."""
    tests = (step.test for suite in tree.suites() for step in suite.steps if isinstance(step, If))
    return tree.argument in (*tests, *(suite.result for suite in tree.suites()))


def _own_field(function: Any, arguments: Sequence[Any]) -> int | None:
    if function is getattr and len(arguments) == 1 and arguments[0] == "key":
        return 0
    return 1 if function in (len, Method("count")) and not arguments else None


def _constant(node: Node, tree: Tree) -> Constant | None:
    """Or a list of constants, as in `g.quantile([0.1, 0.9])`, that nothing else could change."""
    if not (isinstance(node, Call) and node.function == Shape(list)):
        return node if isinstance(node, Constant) else None
    items = [each.value for each in node.arguments if isinstance(each, Constant)]
    users = (call for call in tree.calls() if node in call.arguments)
    is_safe = all(call.arguments[0] is tree.argument for call in users)
    return Constant(items) if is_safe and len(items) == len(node.arguments) else None


def _request(function: Any, arguments: Sequence[Any], keywords: tuple[str, ...]) -> Request | None:
    if not isinstance(function, Method) or function.name not in _FOLDS:
        return None
    try:
        request: Request = invoke(getattr(_Asked(), function.name), arguments, keywords)
    except (TypeError, ValueError):  # a whole group will raise it, if the selector gets so far
        return None
    is_complete = request.name != "reduce" or callable(request.f)
    return request if is_complete and _has_label(request.f) and _has_label(request.key) else None


def _has_label(function: Any) -> bool:
    if isinstance(function, _GETTERS):  # a set, at any depth, prints in an order of its own
        keys = function.__reduce__()[1]
        return all(is_literal(key) and not isinstance(key, tuple | frozenset) for key in keys)
    if isinstance(function, BuiltinFunctionType):
        return isinstance(function.__self__, ModuleType)  # and not a method of some object
    return function is None or isinstance(function, FunctionType | type)


def _label(function: Any) -> Hashable:
    """A selector makes its inner lambdas and getters afresh for each group."""
    if isinstance(function, FunctionType):
        return function.__code__
    if isinstance(function, BuiltinFunctionType | type):
        return function.__module__, function.__qualname__
    return repr(function)


def _is_same(a: Any, b: Any) -> bool:
    """Of two functions with one label."""
    if not isinstance(a, FunctionType) or a is b:
        return a is b or isinstance(a, _GETTERS)
    return a.__globals__ is b.__globals__ and _captures(a) == _captures(b)


def _captures(function: FunctionType) -> dict[Hashable, int]:
    """By identity, since values that are equal, as 1 and 1.0 are, may give different results."""
    values: dict[Hashable, Any] = dict(enumerate(function.__defaults__ or ()))
    values.update((function.__kwdefaults__ or {}).items())
    values.update(closure_values(function))
    return {name: id(value) for name, value in values.items()}
