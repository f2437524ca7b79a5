"""The format specification, as in `>8.2f`, and the padding that it asks for."""

from __future__ import annotations

from typing import Any

from dryas.compiler.library.text import Char, Str, Text
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import copy_bytes, folded, set_bytes, unsupported
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined, rarely
from dryas.compiler.types import UNKNOWN, Value

BAD_SPEC = "the format is not valid for that value, or is a rare one"
_LARGEST = 100_000  # width or precision


class Spec(Immutable):
    """Its characters are code points, and 0 where there is none."""

    fill: int
    align: int
    sign: int
    is_alternate: bool
    width: int
    separator: int
    precision: int  # or -1
    kind: int  # or -1, if the specification is not understood


@intrinsic()
def is_fixed(b: Builder, text: Value) -> Value:
    """Whether it is constant or captured, so that `folded` can take it."""
    return b.constant(b.known(text, may_pin=True) is not UNKNOWN)


def spec_of(text: Any, is_number: bool) -> Any:
    if is_fixed(text):
        return _parsed_now(text, is_number)
    return _parsed_later(text.widened(), is_number)


def _parsed(text: Any, is_number: bool) -> Spec:
    """It runs as Python on a constant, and is compiled for a specification that varies."""
    at = fill = align = sign = separator = kind = 0
    precision = -1
    if _is_alignment(_code_at(text, 1)):
        fill, at = _code_at(text, 0), 1
    has_fill, code = at == 1, _code_at(text, at)
    if _is_alignment(code):
        align, at, code = code, at + 1, _code_at(text, at + 1)
    if code == ord("+") or code == ord("-") or code == ord(" "):
        sign, at, code = code, at + 1, _code_at(text, at + 1)
    is_alternate = code == ord("#")
    at += is_alternate
    if not has_fill:
        fill = ord("0") if _code_at(text, at) == ord("0") else ord(" ")
    if not align:
        pads_with_zeros = not has_fill and fill == ord("0")
        align = (ord("=") if pads_with_zeros else ord(">")) if is_number else ord("<")
    width, at = _number_at(text, at)
    code = _code_at(text, at)
    if code == ord(",") or code == ord("_"):
        separator, at, code = code, at + 1, _code_at(text, at + 1)
    if code == ord("."):
        precision, end = _number_at(text, at + 1)
        at = at if end == at + 1 else end
    if at < len(text):
        kind = (at + 1 == len(text) and _code_at(text, at)) or -1
    if width > _LARGEST or precision > _LARGEST:
        kind = -1
    return Spec(fill, align, sign, is_alternate, width, separator, precision, kind)


_parsed_now = folded(_parsed)


@outlined
def _parsed_later(text: Str, is_number: bool) -> Spec:
    if not text.is_ascii:
        unsupported(BAD_SPEC)
    return _parsed(_Ascii(text.data, text.size), is_number)


class _Ascii(Immutable):
    """Text that takes little code to index."""

    data: Any
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, at: int) -> Char:
        return Char(self.data[at])


def _code_at(text: Any, at: int) -> int:
    return ord(text[at]) if at < len(text) else 0


def _is_alignment(code: int) -> bool:
    return (ord("<") <= code <= ord(">")) or code == ord("^")


@bounded
def _number_at(text: Any, at: int) -> tuple[int, int]:
    number = 0
    while number <= _LARGEST and ord("0") <= (code := _code_at(text, at)) <= ord("9"):
        number, at = 10 * number + code - ord("0"), at + 1
    return number, at


def padded(text: Str, spec: Spec, lead: int) -> Str:
    """`lead` is the size of a number's sign and prefix, which `=` keeps in front."""
    if not spec.width or text.length >= spec.width:
        return text
    count, fill = spec.width - text.length, Char(spec.fill)
    before = 0 if spec.align == ord("<") else count >> 1 if spec.align == ord("^") else count
    lead = lead if spec.align == ord("=") else 0
    if spec.fill < 128:
        return _filled(text, spec.fill, lead, before, count - before)
    return _filled_beyond_ascii(text, fill.widened(), lead, before, count - before)


@outlined
@bounded
def _filled(text: Str, fill: int, lead: int, before: int, after: int) -> Str:
    size = before + text.size + after
    data = allocate("u1", size)
    set_bytes(data, fill, size)
    if lead:
        copy_bytes(data, text.data, lead)
    copy_bytes(data + (lead + before), text.data + lead, text.size - lead)
    return Str(data, size, before + text.length + after)


@rarely
@bounded
def _filled_beyond_ascii(text: Str, fill: Str, lead: int, before: int, after: int) -> Str:
    size, gap = (before + after) * fill.size + text.size, lead + before * fill.size
    data, at = allocate("u1", size), lead
    copy_bytes(data, text.data, lead)
    copy_bytes(data + gap, text.data + lead, text.size - lead)
    while at < size:
        if at == gap:
            at, gap = at + text.size - lead, -1
        else:
            copy_bytes(data + at, fill.data, fill.size)
            at += fill.size
    return Str(data, size, before + text.length + after)


def formatted_text(text: Text, spec: Spec) -> Any:
    is_for_numbers = spec.sign or spec.is_alternate or spec.separator or spec.align == ord("=")
    if is_for_numbers or (spec.kind and spec.kind != ord("s")):
        unsupported(BAD_SPEC)
    return padded(text.widened() if spec.precision < 0 else text[: spec.precision], spec, 0)
