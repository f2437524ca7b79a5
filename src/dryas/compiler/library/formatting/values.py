"""`str`, `repr` and `format`, which choose by the value's class."""

from __future__ import annotations

from enum import Enum
from typing import Any

from dryas.compiler.library.formatting.floats import formatted_float
from dryas.compiler.library.formatting.integers import formatted_int, int_text
from dryas.compiler.library.formatting.quoting import quoted
from dryas.compiler.library.formatting.specs import BAD_SPEC, formatted_text, is_fixed, spec_of
from dryas.compiler.library.formatting.structures import shown_container, template_of_record
from dryas.compiler.library.text import Text
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.operators import call_method, has_method
from dryas.compiler.lowering.primitives import folded, is_known, unsupported
from dryas.compiler.registry import implements, intrinsic, outlined
from dryas.compiler.types import Value


@intrinsic()
def _for_its_class(b: Builder, function: Value, *arguments: Value) -> Value:
    """A call for each class that the arguments may have, in which tests of that are constant."""
    return b.call(function, *arguments)


@implements(str)
def to_str(value: Any = "", /, *decoding: Any, **named: Any) -> Any:
    if decoding or named:
        return value.decode(*decoding, **named) if type(value) is bytes else unsupported("")
    return _for_its_class(_str, value)


@implements(repr)
def to_repr(value: Any, /) -> Any:
    return _for_its_class(_repr, value)


@implements(format)
def formatted(value: Any, spec: Text = "", /) -> Any:  # type: ignore[assignment]
    return _for_its_class(_formatted, value, spec)


def _str(value: Any) -> Any:
    if isinstance(value, Text):
        return value
    if _is_plain_member(value):
        return _folded_call(str, value)
    if type(value) is not bytes and has_method(value, "__str__"):
        return _as_text(call_method(value, "__str__"))
    return _repr(value)


def _repr(value: Any) -> Any:
    cls = type(value)
    if cls is int:
        return int_text(value)
    if cls is float:
        return _float_text(value)
    if cls is bool:
        return "True" if value else "False"
    if value is None:
        return "None"
    if cls is str or cls is bytes:
        return quoted(value.view())
    if cls is complex:
        return _complex_text(value.real, value.imag)
    if cls is tuple or cls is list or cls is dict:
        return shown_container(value)
    if _is_plain_member(value):
        return _folded_call(repr, value)
    if (template := template_of_record(cls)) is not None:
        return template.format(value)
    return _as_text(call_method(value, "__repr__"))


def _formatted(value: Any, spec: Text) -> Any:
    cls = type(value)
    if not (cls is int or cls is float or cls is bool or cls is str):
        if _is_plain_member(value):
            return _folded_call(format, value, spec)
        if cls is not complex and has_method(value, "__format__"):
            return _as_text(call_method(value, "__format__", spec))
        return unsupported(BAD_SPEC) if spec else _str(value)
    if (is_known(spec) or cls is bool) and not spec:
        return _str(value)
    parsed = spec_of(spec, cls is not str)
    if cls is str:
        return formatted_text(value, parsed)
    # The code for floats is long, so an int goes without it where the specification varies.
    if cls is float or (is_fixed(spec) and _is_for_floats(parsed.kind)):
        return formatted_float(value, parsed)
    return formatted_int(value, parsed)


@outlined
def _float_text(x: float) -> Any:
    return formatted_float(x, spec_of("", True))


def _complex_text(real: float, imag: float) -> str:
    if repr(real) == "0.0":
        return repr(imag).removesuffix(".0") + "j"
    return f"({repr(real).removesuffix('.0')}{format(imag, '+').removesuffix('.0')}j)"


def _is_plain_member(value: Any) -> Any:
    return isinstance(value, Enum) and _shows_itself_as_usual(value)


@folded
def _shows_itself_as_usual(member: Enum) -> bool:
    """Whether its text depends on no code of the user's, and on nothing that could change."""
    methods = (getattr(type(member), f"__{name}__") for name in ("str", "repr", "format"))
    is_simple = type(member.value) in (int, float, str)
    return is_simple and all(getattr(each, "__module__", "enum") == "enum" for each in methods)


_folded_call = folded(lambda function, *arguments: function(*arguments))


def _is_for_floats(kind: int) -> bool:
    return kind == ord("%") or ord("e") <= kind | 32 <= ord("g")


def _as_text(text: Text) -> Text:
    return text
