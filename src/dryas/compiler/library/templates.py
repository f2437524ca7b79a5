"""`str.format` and `%`. A template is taken apart while compiling, into calls of `format`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from itertools import count
from string import Formatter
from typing import Any, NoReturn

from dryas.compiler.ir import Method, unpack
from dryas.compiler.library.text.strings import Text
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.calls import spreads
from dryas.compiler.lowering.operators import call_method
from dryas.compiler.lowering.primitives import give_up
from dryas.compiler.registry import extension, intrinsic, is_library
from dryas.compiler.types import Scalar, Struct, Value, static, struct

_CONVERSIONS = {"s": str, "r": repr, "a": ascii}
_FIELD = re.compile(r"([^.[]*)((?:\.[^.[]+|\[[^]]+\])*)")
_STEP = re.compile(r"\.([^.[]+)|\[([^]]+)\]")
_PERCENT = re.compile(r"%(?:\(([^()]*)\))?([-+ #0]*)(\*|\d*)(\.\*|\.\d*)?[hlL]?(.?)", re.S | re.A)


@intrinsic()
def _format(b: Builder, template: Value, positional: Value, named: Value) -> Value:
    assert isinstance(named.type, Struct)
    arguments: dict[int | str, Value] = dict(zip(named.type.names, named.items, strict=True))
    arguments.update(enumerate(positional.items))
    return _Fields(b, lambda key: arguments.get(key) or _invalid(b)).filled(_fixed(b, template))


@intrinsic()
def _format_map(b: Builder, template: Value, mapping: Value) -> Value:
    def look_up(key: int | str) -> Value:
        return _item(b, mapping, key) if isinstance(key, str) else _invalid(b)

    return _Fields(b, look_up).filled(_fixed(b, template))


class _Fields:
    def __init__(self, b: Builder, look_up: Callable[[Any], Value]) -> None:
        self._b, self._look_up = b, look_up
        self._positions = count()
        self._numberings: set[bool] = set()  # whether automatic; a template keeps to one

    def filled(self, template: str, depth: int = 0) -> Value:
        return _joined(self._b, list(self._pieces(template, depth)))

    def _pieces(self, template: str, depth: int) -> Iterator[Value]:
        b = self._b
        try:
            parts = list(Formatter().parse(template))
        except ValueError:
            _invalid(b)
        for literal, name, spec, conversion in parts:
            if literal:
                yield b.constant(literal)
            if name is not None:
                if depth > 1:
                    _invalid(b)
                value = self._field(name)
                if conversion:
                    value = b.apply(_CONVERSIONS.get(conversion) or _invalid(b), value)
                yield b.apply(format, value, self.filled(spec or "", depth + 1))

    def _field(self, name: str) -> Value:
        b = self._b
        first, steps = (_FIELD.fullmatch(name) or _invalid(b)).groups()
        if not first or first.isdecimal():
            self._numberings.add(not first)
        if len(self._numberings) > 1:
            _invalid(b)
        value = self._look_up(_key(b, first) if first else next(self._positions))
        for attribute, key in _STEP.findall(steps):
            value = (
                b.apply(getattr, value, b.constant(attribute))
                if attribute
                else _item(b, value, _key(b, key))
            )
        return value


def _key(b: Builder, name: str) -> int | str:
    if re.match(r"\d{19}", name):
        _invalid(b)
    return int(name) if name.isdecimal() else name


@intrinsic()
def _interpolated(b: Builder, template: Value, given: Value) -> Value:
    """`template % given`."""
    text, end, pieces = _fixed(b, template), 0, []
    matches = list(_PERCENT.finditer(text))
    names = [each[1] for each in matches if each[0] != "%%"]
    names += [None for each in matches for part in each.group(3, 4) if part in ("*", ".*")]
    is_tuple = b.known(b.apply(isinstance, given, static(tuple)))
    values: Iterator[Value]
    if names and None not in names and not is_tuple:
        values = (_item(b, given, name) for name in names)
    elif set(names) - {None} or not (is_tuple or len(names) == 1):
        _invalid(b)
    elif is_tuple:
        values = iter(b.apply(_exactly, given, b.constant(len(names))).items)
    else:
        values = iter([given])
    for match in matches:
        if literal := text[end : match.start()] + "%" * (match[0] == "%%"):
            pieces.append(b.constant(literal))
        if match[0] != "%%":
            pieces.append(_converted(b, values, *match.groups("")[1:]))
        end = match.end()
    return _joined(b, pieces + [b.constant(text[end:])] * (end < len(text)))


def _exactly(values: Any, count: int) -> Any:
    if len(values) != count:
        give_up("the template has another number of fields")
    return unpack(values, count)


def _converted(
    b: Builder, values: Iterator[Value], flags: str, width: str, places: str, kind: str
) -> Value:
    sizes = [b.apply(_size, next(values)) for part in (width, places) if "*" in part]

    def shown(value: Value, spec: str) -> Value:
        filled = _Fields(b, sizes.__getitem__).filled(spec.replace("*", "{}"))
        return b.apply(format, value, filled)

    align, places = "<" if "-" in flags else ">", places + "0" * (places == ".")
    if kind in _CONVERSIONS:
        return shown(
            b.apply(_CONVERSIONS[kind], next(values)), align * bool(width) + width + places
        )
    if not kind or kind not in "diuxXoeEfFgG":
        _invalid(b)
    method = "__int__" if kind in "diu" else "__index__" if kind in "xXo" else "__float__"
    sign = "+" if "+" in flags else " " * (" " in flags)
    if kind in "diu" and places[1:].isdigit() and len(places) < 6 and not flags:
        number = b.apply(_number, next(values), b.constant(method))
        digits = b.apply(_with_digits, number, b.constant(int(places[1:])))
        return shown(digits, align + width)
    start = "0=" if "0" in flags and align == ">" else align
    spec = f"{start}{sign}{'#' * ('#' in flags)}{width}{places}{'d' if kind in 'iu' else kind}"
    return shown(b.apply(_number, next(values), b.constant(method)), "" if spec == ">d" else spec)


def _with_digits(number: int, fewest: int) -> str:
    return str(number).zfill(fewest + (number < 0))


def _size(given: Any) -> Any:
    """What a `*` stands for."""
    if type(given) is not int or given < 0:
        give_up("a width or a precision is negative, or is not an int")
    return given


@intrinsic()
def _number(b: Builder, value: Value, method: Value) -> Value:
    """A class of the user's might give a value of another type."""
    if not (isinstance(value.type, Scalar) or is_library(value.type.cls)):
        b.unsupported("the template wants a number")
    return b.apply(call_method, value, method)


def _item(b: Builder, container: Value, key: int | str) -> Value:
    return b.apply(operator.getitem, container, b.constant(key))


def _fixed(b: Builder, template: Value) -> str:
    text = b.known(template, may_pin=True)
    return text if isinstance(text, str) else b.unsupported("the template varies")


def _joined(b: Builder, pieces: list[Value]) -> Value:
    if len(pieces) < 2:
        return pieces[0] if pieces else b.constant("")
    return b.apply(Method("join"), b.constant(""), struct(tuple, pieces))


def _invalid(b: Builder) -> NoReturn:
    b.unsupported("the template does not fit its values, or has a rare kind of field")


@extension
class _Templates(Text):
    def format(self, /, *positional: Any, **named: Any) -> Any:
        return _format(self, positional, named)

    def format_map(self, mapping: Any, /) -> Any:
        return _format_map(self, mapping)

    def __mod__(self, given: Any) -> Any:
        return _interpolated(self, given)


@spreads(_Templates.format)
def _format_items(template: Text, items: Any) -> Any:
    """`template.format(*items)`, where it is not known how many they are."""
    return _format_listed(template, list(items))


@intrinsic()
def _format_listed(b: Builder, template: Value, items: Value) -> Value:
    def look_up(key: int | str) -> Value:
        return _item(b, items, key) if isinstance(key, int) else _invalid(b)

    return _Fields(b, look_up).filled(_fixed(b, template))
