"""`timedelta`, as far as 64 bits of microseconds go: 290,000 years. And `timezone`."""

from __future__ import annotations

from datetime import timedelta, timezone
from typing import Any

from dryas.compiler.library.dates.civil import DAY, HOUR, MINUTE, SECOND, hour_minute_second
from dryas.compiler.library.dates.strftime import offset_text
from dryas.compiler.library.maths.errors import fused
from dryas.compiler.library.numbers import EXACT, is_finite, magnitude, nearest_whole, truncated
from dryas.compiler.lowering.primitives import accumulated, give_up
from dryas.compiler.registry import Immutable, implements, outlined, rarely, stands_for

_TOO_LONG = "a timedelta is very long, or is not finite"


class Counted:
    """It compares and hashes as the int `rank`, with others of its own class."""

    rank: Any

    def __eq__(self, other: Any) -> Any:
        return self.rank == other.rank if _are_alike(self, other) else NotImplemented

    def __lt__(self, other: Any) -> Any:
        return self.rank < other.rank if _are_alike(self, other) else NotImplemented

    def __le__(self, other: Any) -> Any:
        return self.rank <= other.rank if _are_alike(self, other) else NotImplemented

    def __gt__(self, other: Any) -> Any:
        return self.rank > other.rank if _are_alike(self, other) else NotImplemented

    def __ge__(self, other: Any) -> Any:
        return self.rank >= other.rank if _are_alike(self, other) else NotImplemented

    def __hash__(self) -> Any:
        return self.rank


def _are_alike(one: Counted, other: Any) -> bool:
    return isinstance(other, Counted) and type(one) is type(other)


@stands_for(timedelta)
class Delta(Immutable, Counted):
    micros: int

    rank = property(lambda self: self.micros)
    days = property(lambda self: self.micros // DAY)
    seconds = property(lambda self: self.micros % DAY // SECOND)
    microseconds = property(lambda self: self.micros % SECOND)

    def total_seconds(self) -> float:
        if -EXACT <= self.micros <= EXACT or self.micros % SECOND:
            return self.micros / SECOND
        return float(self.micros // SECOND)

    def __bool__(self) -> bool:
        return self.micros != 0

    def __neg__(self) -> Delta:
        return Delta(-self.micros)

    def __pos__(self) -> Delta:
        return self

    def __abs__(self) -> Delta:
        return Delta(abs(self.micros))

    def __add__(self, other: Delta) -> Delta:
        return Delta(self.micros + other.micros)

    def __sub__(self, other: Delta) -> Delta:
        return Delta(self.micros - other.micros)

    __radd__ = __add__

    def __rsub__(self, other: Delta) -> Delta:
        return other - self

    def __mul__(self, factor: int | float) -> Delta:
        if type(factor) is int:
            return Delta(self.micros * factor)
        length = _as_float(self.micros)
        product = length * factor
        return Delta(_rounded(product, fused(length, factor, -product)))

    __rmul__ = __mul__

    def __truediv__(self, other: Delta | int | float) -> Any:
        if isinstance(other, Delta):
            return self.micros / other.micros
        if type(other) is int:
            whole, rest = divmod(self.micros, other)
            return Delta(whole + (2 * abs(rest) + (whole & 1) > abs(other)))
        if not is_finite(other):
            give_up(_TOO_LONG)
        length = _as_float(self.micros)
        quotient = length / other
        return Delta(_rounded(quotient, fused(-quotient, other, length) * other))

    def __floordiv__(self, other: Delta | int) -> Any:
        if isinstance(other, Delta):
            return self.micros // other.micros
        return Delta(self.micros // other)

    def __mod__(self, other: Delta) -> Delta:
        return Delta(self.micros % other.micros)

    def __divmod__(self, other: Delta) -> tuple[int, Delta]:
        whole, rest = divmod(self.micros, other.micros)
        return whole, Delta(rest)

    @outlined
    def __str__(self) -> str:
        days, clock = divmod(self.micros, DAY)
        hour, minute, second = hour_minute_second(clock)
        lead = str(days) + (" day, " if abs(days) == 1 else " days, ") if days else ""
        fraction = f".{clock % SECOND:06}" if clock % SECOND else ""
        return f"{lead}{hour}:{minute:02}:{second:02}{fraction}"

    @rarely
    def __repr__(self) -> str:
        days = f", days={self.days}" if self.days else ""
        seconds = f", seconds={self.seconds}" if self.seconds else ""
        fraction = f", microseconds={self.microseconds}" if self.microseconds else ""
        return f"datetime.timedelta({(days + seconds + fraction)[2:] or '0'})"

    def plain(self) -> int:
        return self.micros

    @staticmethod
    def of_plain(micros: int) -> Delta:
        return Delta(micros)


def _as_float(micros: int) -> float:
    if not -EXACT <= micros <= EXACT:
        give_up(_TOO_LONG)
    return float(micros)


def _rounded(near: float, error: float) -> int:
    """The int nearest to a number, from the nearest float and the sign of what that leaves out."""
    if not magnitude(near) < 2.0**52:
        give_up(_TOO_LONG)
    whole = nearest_whole(near)
    if error and magnitude(whole - near) == 0.5:
        whole = near + 0.5 if error > 0 else near - 0.5
    return truncated(whole)


@implements(timedelta)
def new_delta(
    days: int | float = 0,
    seconds: int | float = 0,
    microseconds: int | float = 0,
    milliseconds: int | float = 0,
    minutes: int | float = 0,
    hours: int | float = 0,
    weeks: int | float = 0,
) -> Delta:
    """The fractions of a microsecond are summed from the least unit upward, and rounded once."""
    counts = microseconds, milliseconds, seconds, minutes, hours, days, weeks
    units = 1, 1000, SECOND, MINUTE, HOUR, DAY, 7 * DAY
    micros, rest = accumulated(_added, (0, 0.0), counts, units)
    if rest:
        odd = micros & 1 if magnitude(nearest_whole(rest) - rest) == 0.5 else 0
        micros += truncated(nearest_whole(rest + odd)) - odd
    return Delta(micros)


def _added(so_far: Any, count: Any, unit: int) -> tuple[int, float]:
    if type(count) is int:
        return so_far[0] + count * unit, so_far[1]
    if not magnitude(count) < 2.0**62:
        give_up(_TOO_LONG)
    whole = truncated(count)
    part = (count - whole) * unit
    return so_far[0] + whole * unit + truncated(part), so_far[1] + (part - truncated(part))


@stands_for(timezone)
class Zone(Immutable):
    """One that has no name of its own."""

    offset: int

    def __eq__(self, other: Zone) -> Any:
        return self.offset == other.offset

    def __hash__(self) -> int:
        return self.offset

    def __str__(self) -> Any:
        return "UTC" + offset_text(self.offset) if self.offset else "UTC"

    def __repr__(self) -> str:
        return "datetime.timezone" + (f"({Delta(self.offset)!r})" if self.offset else ".utc")

    def plain(self) -> int:
        return self.offset

    @staticmethod
    def of_plain(offset: int) -> Zone:
        return Zone(offset)


@implements(timezone)
def new_zone(offset: Delta) -> Zone:
    if not -DAY < offset.micros < DAY:
        raise ValueError
    return Zone(offset.micros)
