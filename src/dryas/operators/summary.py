"""What stands in for a `Group` where its selectors ask only for its key, its size and its folds."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, partialmethod
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

from dryas.columns.records import Shape
from dryas.lambdas.tree import Method, Tree, constants, invoke
from dryas.operators.partial_folds import PARTIAL_FOLDS, Failed

_OWN_FIELDS = 2  # the key and the count come before the folds


class Request(NamedTuple):
    """One call, such as `g.max(f, key=h)`."""

    name: str
    f: Any = None
    key: Any = None

    @property
    def identity(self) -> Hashable:
        """A selector makes its inner lambdas afresh for each group, from the same code."""
        return self.name, *(getattr(each, "__code__", repr(each)) for each in self[1:])

    def is_same(self, other: "Request") -> bool:
        return all(map(_same_captures, self[1:], other[1:]))


class Summary:
    def __init__(self, identities: tuple[Hashable, ...], fields: tuple[Any, ...]) -> None:
        self._identities = identities
        self.key, self._count, *self._values = fields

    def __len__(self) -> int:
        return self._count  # type: ignore[no-any-return]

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


def requests_of(selectors: Iterable[Tree]) -> list[Request] | None:
    """The folds that these functions of a group ask for; None if one needs the records too."""
    requests: dict[Hashable, Request] = {}
    for tree in selectors:
        if (uses := tree.uses()) is None:
            return None
        for call in uses:
            arguments = constants(call) or []
            if _own_field(call.function, arguments) is None:
                request = _request(call.function, arguments, call.keywords)
                if not (
                    request and requests.setdefault(request.identity, request).is_same(request)
                ):
                    return None
    return list(requests.values())


def _own_field(function: Any, arguments: Sequence[Any]) -> int | None:
    if function is getattr and len(arguments) == 1 and arguments[0] == "key":
        return 0
    return 1 if function in (len, Method("count")) and not arguments else None


def _request(function: Any, arguments: Sequence[Any], keywords: tuple[str, ...]) -> Request | None:
    name = function.name if isinstance(function, Method) else ""
    allowed = {"first": [], "sum": ["f"], "mean": ["f"]}.get(name, ["f", "key"])
    given = [*["f"] * (len(arguments) - len(keywords)), *keywords]
    if name not in PARTIAL_FOLDS or len(set(given)) < len(given) or not set(given) <= set(allowed):
        return None
    # These print alike in every process, or have code.
    known = (FunctionType, BuiltinFunctionType, type, operator.itemgetter, operator.attrgetter)
    if not all(each is None or isinstance(each, known) for each in arguments):
        return None
    if any(" at 0x" in repr(each) for each in arguments if not isinstance(each, FunctionType)):
        return None
    return invoke(partial(Request, name), arguments, keywords)  # type: ignore[no-any-return]


def _same_captures(a: Any, b: Any) -> bool:
    if a is b or not isinstance(a, FunctionType):
        return True
    return a.__globals__ is b.__globals__ and all(map(operator.is_, _captures(a), _captures(b)))


def _captures(function: Any) -> list[Any]:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [*cells, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
