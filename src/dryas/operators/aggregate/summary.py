"""What stands in for a `Group` where its selectors ask only for its key, its size and its folds."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, partialmethod
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

from dryas.columns.records import Shape
from dryas.compiler.ir import Constant, Method, invoke
from dryas.lambdas.expressions import is_literal
from dryas.lambdas.tree import If, Tree
from dryas.operators.aggregate.partial_folds import PARTIAL_FOLDS, Failed
from dryas.reflection.closures import closure_values

_OWN_FIELDS = 2  # the key and the count come before the folds
_GETTERS = (operator.itemgetter, operator.attrgetter)


class Request(NamedTuple):
    """One call, such as `g.max(f, key=h)`."""

    name: str
    f: Any = None
    key: Any = None

    @property
    def identity(self) -> Hashable:
        """Finds its fold again in any process. Requests that share one need not be the same."""
        return self.name, _label(self.f), _label(self.key)


class Summary:
    def __init__(self, identities: tuple[Hashable, ...], fields: tuple[Any, ...]) -> None:
        self._identities = identities
        self.key, self._count, *self._values = fields

    def __len__(self) -> int:
        return int(self._count)

    def __repr__(self) -> str:
        return f"Group(key={self.key!r}, {len(self)} records)"

    def _answer(self, name: str, f: Any = None, *, key: Any = None) -> Any:
        value = self._values[self._identities.index(Request(name, f, key).identity)]
        if isinstance(value, Failed):
            raise value.envelope.error
        return value

    count = __len__
    sum = partialmethod(_answer, "sum")
    mean = partialmethod(_answer, "mean")
    min = partialmethod(_answer, "min")
    max = partialmethod(_answer, "max")
    first = partialmethod(_answer, "first")
    reduce = partialmethod(_answer, "reduce")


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
        return None if request is None else _OWN_FIELDS + self.names.index(request.identity)


def requests_of(selectors: Iterable[Tree | None]) -> list[Request] | None:
    """The folds that these functions of a group ask for.

    None if one needs the records too, or if a summary could not tell two of the folds apart.
    """
    requests: dict[Hashable, Request] = {}
    for tree in selectors:
        if tree is None or _passes_on(tree):
            return None
        for call in (each for each in tree.calls() if tree.argument in each.arguments):
            arguments = [each.value for each in call.arguments[1:] if isinstance(each, Constant)]
            if len(arguments) != len(call.arguments) - 1:
                return None
            if _own_field(call.function, arguments) is not None:
                continue
            if (request := _request(call.function, arguments, call.keywords)) is None:
                return None
            known = requests.setdefault(request.identity, request)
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


def _request(function: Any, arguments: Sequence[Any], keywords: tuple[str, ...]) -> Request | None:
    name = function.name if isinstance(function, Method) else ""
    allowed = ["f", "key"] if name in ("min", "max") else ["f"] * (name != "first")
    given = [*["f"] * (len(arguments) - len(keywords)), *keywords]
    if name == "reduce" and not (arguments and callable(arguments[0])):
        return None
    if (
        name not in (*PARTIAL_FOLDS, "reduce")
        or len(set(given)) < len(given)
        or not set(given) <= set(allowed)
    ):
        return None
    if not all(map(_has_label, arguments)):
        return None
    return invoke(partial(Request, name), arguments, keywords)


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
