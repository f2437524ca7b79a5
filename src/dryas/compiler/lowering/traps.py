"""A trap leaves a record to Python. Its code tells the user's line, and the reason."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from dryas.compiler.bytecode import OPERATORS
from dryas.compiler.ir import Method, Op, unpack
from dryas.compiler.registry import python_class
from dryas.compiler.types import Static, Struct, Type, Value, members_of

PLACES = 1 << 16  # a code is `place * PLACES + reason`
# The reasons that many parts give.
OVERFLOW = "an integer needs more than 64 bits"
INEXACT = "an integer is too large for a float"
TOO_MUCH_MEMORY = "it needs too much memory"
BAD_ARGUMENTS = "its arguments do not fit"
NEVER_SET = "it uses a value that was never set"

_SYMBOLS: dict[Any, str] = {function: symbol for symbol, function in OPERATORS.items()}
_SYMBOLS |= {operator.contains: "`in`", operator.is_: "`is`", operator.is_not: "`is not`"}
_SYMBOLS |= {operator.setitem: "[] =", operator.delitem: "del []", operator.neg: "-"}


class Place(NamedTuple):
    """In the user's own code."""

    function: str
    line: int
    construct: str  # such as "it calls re.findall()"

    @staticmethod
    def of(
        code: CodeType, line: int, spelling: str, function: Any, values: Sequence[Value]
    ) -> Place:
        """`spelling` is that of the first value in the source, if it is a name there."""
        return Place(code.co_name, line, _construct(spelling, function, values))


class Obstacle(NamedTuple):
    place: Place | None
    reason: str

    def __str__(self) -> str:
        construct = self.place.construct if self.place else ""
        words = ", but ".join(filter(None, [construct, self.reason]))
        return f"line {self.place.line}: {words}" if self.place and self.place.line else words


class Traps:
    def __init__(self) -> None:
        self._places: dict[Place | None, int] = {None: 0}
        self._reasons: dict[str, int] = {}

    def place(self, place: Place | None) -> int:
        return self._places.setdefault(place, len(self._places)) * PLACES

    def code(self, obstacle: Obstacle) -> int:
        reason = self._reasons.setdefault(obstacle.reason, len(self._reasons) + 1)
        return self.place(obstacle.place) + reason

    @property
    def reasons(self) -> list[str]:
        return list(self._reasons)

    def has_reason(self, start: str) -> bool:
        return any(each.startswith(start) for each in self._reasons)

    def obstacle(self, code: int) -> Obstacle:
        place, reason = divmod(code, PLACES)
        return Obstacle(list(self._places)[place], list(self._reasons)[reason - 1])


def name_of(function: Any) -> str:
    """As a user would write it."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, Method):
        return f".{function.name}()"
    if owner is not None and not isinstance(owner, ModuleType):
        return f"{(owner if isinstance(owner, type) else type(owner)).__name__}.{name}()"
    module = str(getattr(function, "__module__", "")).lstrip("_")
    is_bare = module in ("builtins", "main__", "None", "") or isinstance(function, type)
    return f"{name}()" if is_bare else f"{module}.{name.removeprefix('openssl_')}()"


def class_name(kind: Type) -> str:
    def name(member: Type) -> str:
        if isinstance(member, Struct) and member.names[:1] == ("python_class",):
            return name(member.items[0])
        cls = python_class(member.cls)
        if isinstance(member, Static) and (member.value is None or cls is type):
            return str(getattr(member.value, "__name__", None))
        return cls.__name__

    return " or ".join(dict.fromkeys(map(name, members_of(kind))))


def _construct(spelling: str, function: Any, values: Sequence[Value]) -> str:
    if function in (operator.call, Op.SPREAD) and spelling:
        return f"it calls {spelling}()"
    types = [class_name(each.type) for each in values]
    if function in (operator.call, Op.SPREAD):
        callee = members_of(values[0].type)[0]
        if isinstance(callee, Struct) and callee.names == ("function", "receiver"):
            method: Any = callee.items[0]
            return f"it calls .{getattr(method.value, '__name__', 'a method')}()"
        return f"it calls {name_of(callee.value) if isinstance(callee, Static) else types[0]}"
    if function in (getattr, setattr, Op.METHOD) and isinstance(name := values[1].type, Struct):
        verb, is_named = (
            "sets" if function is setattr else "uses",
            isinstance(values[0].type, Static),
        )
        if spelling and is_named and types[0] != "None":
            return f"it {verb} {spelling}.{name.note}"
        return f"it {verb} .{name.note} of {types[0]}"
    if function in (iter, next):
        return f"it iterates over {types[0]}"
    if function is bool:
        return f"it tests {types[0]}"
    if function in (unpack, Op.STARRED):
        return f"it unpacks {types[0]}"
    if function in _SYMBOLS:
        return f"it applies {_SYMBOLS[function]} to {' and '.join(types[:2])}"
    return f"it formats {types[0]}" if function in (format, str, repr) else ""
