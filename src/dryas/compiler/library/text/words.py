"""`int.from_bytes` and `int.to_bytes`."""

from __future__ import annotations

import operator
from typing import Any

from dryas.compiler.library.numbers import Int
from dryas.compiler.library.text.binary import Binary, Bytes
from dryas.compiler.library.text.bytearrays import bytes_of_ints
from dryas.compiler.library.text.strings import Text
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import give_up, select
from dryas.compiler.lowering.traps import OVERFLOW
from dryas.compiler.registry import bounded, extension, implements


def _is_little(byteorder: Text) -> bool:
    is_little = operator.eq(byteorder, "little")
    if not is_little and operator.ne(byteorder, "big"):
        raise ValueError
    return is_little


@implements(int.from_bytes)
@bounded
def from_bytes(source: Any, /, byteorder: Any = "big", *, signed: bool = False) -> int:
    is_little = _is_little(byteorder)
    string = source if isinstance(source, Binary) else bytes_of_ints(source)
    data, size = string.data, string.size
    at, step = select(is_little, size - 1, 0), select(is_little, -1, 1)
    number = sign = -1 if signed and size and data[at] >= 128 else 0
    while size:
        if number >> 55 != sign:
            give_up(OVERFLOW)
        number, at, size = number << 8 | data[at], at + step, size - 1
    return number


@extension
class _ToBytes(Int):
    @bounded
    def to_bytes(
        self: Any, length: int = 1, byteorder: Any = "big", *, signed: bool = False
    ) -> Bytes:
        is_little = _is_little(byteorder)
        if length < 0:
            raise ValueError
        if length == 0 and self == -1:
            give_up("versions of Python differ about -1 in no bytes")
        data, rest, top, at = allocate("u1", length), self + 0, 0, 0
        while at < length:
            data[select(is_little, at, length - 1 - at)] = top = rest & 255
            rest, at = rest >> 8, at + 1
        if rest != (-1 if signed and top >= 128 else 0):
            raise OverflowError
        return Bytes(data, length)
