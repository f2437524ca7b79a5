"""UTF-8: between code points and bytes."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import usually
from dryas.compiler.library.text.scanning import count_between
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.registry import bounded, outlined, rarely


def is_continuation(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@bounded
def size_of(code: int) -> int:
    return 1 + (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF)


@bounded
def length_of(data: Any, size: int) -> int:
    return size - count_between(data, size, 0x80, 0x3F)


def decoded(data: Any) -> tuple[int, int]:
    """The code point that starts here, and its size."""
    lead = data[0]
    return (lead, 1) if usually(lead < 128) else _decoded_beyond_ascii(data)


@outlined
@bounded
def _decoded_beyond_ascii(data: Any) -> tuple[int, int]:
    lead = data[0]
    code = lead << 6 | data[1] & 0x3F
    if lead < 0xE0:
        return code & 0x7FF, 2
    code = code << 6 | data[2] & 0x3F
    return (code & 0xFFFF, 3) if lead < 0xF0 else ((code << 6 | data[3] & 0x3F) & 0x1FFFFF, 4)


def put_code(data: Any, code: int) -> int:
    """Returns its size."""
    if usually(code < 128):
        data[0] = code
        return 1
    return _put_beyond_ascii(data, code)


@outlined
@bounded
def _put_beyond_ascii(data: Any, code: int) -> int:
    size = size_of(code)
    if size > 2:
        data[1] = 0x80 | code >> 12 & 0x3F
        data[size - 2] = 0x80 | code >> 6 & 0x3F
    data[0], data[size - 1] = 0xFF00 >> size | code >> 6 * size - 6, 0x80 | code & 0x3F
    return size


@rarely
def encoded(code: int) -> Any:
    """In new memory. It is beyond ASCII."""
    data = allocate("u1", 4)
    _put_beyond_ascii(data, code)
    return data
