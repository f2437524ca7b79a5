"""`repr` of text and bytes, and `ascii`."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.numbers import is_below
from dryas.compiler.library.text import Bytes, Char, Str, Text, Writer
from dryas.compiler.library.text.characters import is_printable
from dryas.compiler.lowering.primitives import select
from dryas.compiler.registry import bounded, implements, outlined, rarely

_SINGLE, _DOUBLE, _BACKSLASH = b"'\"\\"


@outlined
def quoted(string: Str | Bytes) -> Any:
    opening: Any = "'" if isinstance(string, Str) else "b'"
    if _is_plain(string.data, string.size):
        return opening + Str(string.data, string.size, string.size) + "'"
    return _escaped(string)


@bounded
def _is_plain(data: Any, size: int) -> bool:
    """It never leaves early, so LLVM can vectorise it."""
    is_special, at = False, 0
    while at < size:
        byte, at = data[at], at + 1
        is_special |= (byte < 32) | (byte > 126) | (byte == _SINGLE) | (byte == _BACKSLASH)
    return not is_special


@outlined
@bounded
def _escaped(string: Str | Bytes) -> Str:
    has_single = has_double = False
    at = 0
    while at < string.size:
        has_single |= string.data[at] == _SINGLE
        has_double |= string.data[at] == _DOUBLE
        at += 1
    writer, quote = (
        Writer(string.size + 16),
        select(has_single & (not has_double), _DOUBLE, _SINGLE),
    )
    if isinstance(string, Bytes):
        _add(writer, ord("b"))
    _add(writer, quote)
    at = 0
    while at < string.size:
        code, size = string.code_at(at)
        at += size
        if code < 128:
            is_shown = is_below(code - 32, 95) & (code != quote) & (code != _BACKSLASH)
        else:
            is_shown = isinstance(string, Str) and is_printable(code)
        if is_shown:
            writer.add(Char(code))
        else:
            _add_escape(writer, code)
    _add(writer, quote)
    return writer.text()


@implements(ascii)
def in_ascii(value: Any, /) -> Str:
    text: Any = repr(value)
    return text.widened() if text.is_ascii else _escaped_beyond_ascii(text.widened())


@rarely
def _escaped_beyond_ascii(text: Text) -> Str:
    writer = Writer(text.size)
    for character in text:
        if character.code < 128:
            _add(writer, character.code)
        else:
            _add_escape(writer, character.code)
    return writer.text()


@rarely
@bounded
def _add_escape(writer: Writer, code: int) -> None:
    _add(writer, _BACKSLASH)
    if is_below(code - 32, 95):
        _add(writer, code)
    elif code == ord("\t") or code == ord("\n") or code == ord("\r"):
        _add(writer, ord("t") if code == ord("\t") else ord("n") if code == ord("\n") else ord("r"))
    else:
        bits = 8 if code < 0x100 else 16 if code < 0x10000 else 32
        _add(writer, ord("x") if bits == 8 else ord("u") if bits == 16 else ord("U"))
        while bits:
            bits -= 4
            digit = code >> bits & 15
            _add(writer, digit + select(digit < 10, ord("0"), ord("a") - 10))


@outlined
def _add(writer: Writer, byte: int) -> None:
    writer.add_byte(byte)
