"""Times that are finer than Python's microseconds, where pandas is not there to hold them.

Each is Python's own value, rounded down, with the 1 to 999 nanoseconds that remain. Those count in
comparisons, sums, differences and text. Any other method goes by the microseconds.
"""

import datetime as dt
import operator
import re
from collections.abc import Callable
from typing import Any

_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)


def with_nanoseconds(value: Any, nanoseconds: int) -> Any:
    carry, nanoseconds = divmod(nanoseconds, 1000)
    value = value + carry * _MICROSECOND if carry else value
    if not nanoseconds:
        return value
    made = _copied(value, _FINE[type(value)])
    made.nanosecond, made.rounded = nanoseconds, value
    return made


def nanoseconds_of(value: Any) -> int:
    """Those beyond its microseconds, in pandas' classes too."""
    return getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)


def ticks_of(value: "Fine") -> int:
    """As Arrow counts them."""
    span = value.rounded
    if isinstance(span, dt.time):
        span = dt.datetime.combine(_EPOCH, span)
    if isinstance(span, dt.datetime):
        span -= _EPOCH.replace(tzinfo=span.tzinfo and dt.UTC)
    return int(span // _MICROSECOND) * 1000 + value.nanosecond


def _copied(value: Any, cls: Any) -> Any:
    if isinstance(value, dt.timedelta):
        return cls(value.days, value.seconds, value.microseconds)
    day = (value.year, value.month, value.day) if isinstance(value, dt.date) else ()
    clock = value.hour, value.minute, value.second, value.microsecond
    return cls(*day, *clock, value.tzinfo, fold=value.fold)


def _on_parts(operation: Callable[[Any, Any], Any], *, is_test: bool = False) -> Any:
    def method(self: "Fine", other: Any) -> Any:
        if (cls := next((each for each in _FINE if isinstance(other, each)), None)) is None:
            return NotImplemented
        own, others = (self.rounded, self.nanosecond), (_copied(other, cls), nanoseconds_of(other))
        return operation(own, others) if is_test else with_nanoseconds(*map(operation, own, others))

    return method


class Fine:
    rounded: Any
    nanosecond: int

    __eq__, __ne__ = _on_parts(operator.eq, is_test=True), _on_parts(operator.ne, is_test=True)
    __lt__, __le__ = _on_parts(operator.lt, is_test=True), _on_parts(operator.le, is_test=True)
    __gt__, __ge__ = _on_parts(operator.gt, is_test=True), _on_parts(operator.ge, is_test=True)
    __add__ = __radd__ = _on_parts(operator.add)
    __sub__, __rsub__ = _on_parts(operator.sub), _on_parts(lambda own, other: other - own)

    def __hash__(self) -> int:
        return hash((self.rounded, self.nanosecond))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_nanoseconds, (self.rounded, self.nanosecond)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __str__(self) -> str:
        return self._extended(str(self.rounded))

    def _extended(self, text: str) -> str:
        def digits(match: re.Match[str]) -> str:
            return f"{match[1]}{match[2] or '.000000'}{self.nanosecond:03}"

        return re.sub(r"(:\d\d:\d\d)(\.\d{6})?", digits, text, count=1)


class _OnAClock(Fine):
    def isoformat(self, *arguments: Any, **options: Any) -> str:
        text: str = self.rounded.isoformat(*arguments, **options)
        is_cut = "timespec" in options or any(len(each) > 1 for each in arguments)
        return text if is_cut else self._extended(text)

    def replace(self, *arguments: Any, nanosecond: int | None = None, **fields: Any) -> Any:
        kept = self.nanosecond if nanosecond is None else nanosecond
        return with_nanoseconds(self.rounded.replace(*arguments, **fields), kept)


class FineDatetime(_OnAClock, dt.datetime):
    def astimezone(self, tz: dt.tzinfo | None = None) -> Any:
        return with_nanoseconds(self.rounded.astimezone(tz), self.nanosecond)


class FineTime(_OnAClock, dt.time):
    pass


class FineTimedelta(Fine, dt.timedelta):
    nanoseconds = property(lambda self: self.nanosecond)  # as pandas names it

    def __neg__(self) -> Any:
        return dt.timedelta() - self

    def __abs__(self) -> Any:
        return max(self, -self)

    def __bool__(self) -> bool:
        return True


_FINE = {dt.datetime: FineDatetime, dt.time: FineTime, dt.timedelta: FineTimedelta}
