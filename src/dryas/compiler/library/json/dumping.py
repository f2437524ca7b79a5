"""`json.dumps`, on one line."""

from __future__ import annotations

import json
from functools import cache
from typing import Any

from dryas.compiler.library.formatting.structures import verbatim
from dryas.compiler.library.json.escapes import quoted
from dryas.compiler.library.json.views import View, view_of
from dryas.compiler.library.lists import first_of
from dryas.compiler.library.numbers import is_finite
from dryas.compiler.library.text import Text
from dryas.compiler.lowering.primitives import each, folded, unsupported
from dryas.compiler.lowering.records import count_of, is_struct, names_of, values_of
from dryas.compiler.lowering.units import linked
from dryas.compiler.registry import implements


class _Style:
    """The options, as one constant."""

    def __init__(self, is_ascii: bool, is_sorted: bool, separators: Any) -> None:
        self.is_ascii, self.is_sorted = bool(is_ascii), bool(is_sorted)
        pair: Any = (", ", ": ") if separators is None else separators
        self.comma, self.colon = pair
        if not type(self.comma) is type(self.colon) is str:
            raise NotImplementedError("its separators are not strings")


_style_of = folded(cache(_Style))


@implements(json.dumps)
def dumps(
    obj: Any,
    *,
    ensure_ascii: Any = True,
    sort_keys: Any = False,
    separators: Any = None,
    default: Any = None,  # it is called only for values that are left to Python
    **others: Any,
) -> Any:
    if others:
        unsupported("it has an option that does not compile")
    return _text(obj, _style_of(ensure_ascii, sort_keys, separators))


def _text(value: Any, style: Any) -> Any:
    if isinstance(value, View):
        return _linked_block_text(value.block, style)
    if type(value) is dict and is_struct(value):
        texts = each(lambda item: _text(item, style), values_of(value))
        return _template_of_fields(names_of(value), style).format(*texts)
    if type(value) is tuple and is_struct(value):
        texts = each(lambda item: _text(item, style), value)
        return _template_of_items(count_of(value), style).format(*texts)
    if isinstance(value, dict):
        return _object_text(value, _text, style)
    if type(value) is list or type(value) is tuple:
        return _array_text(value, _text, style)
    return _scalar_text(value, style)


def _object_text(mapping: Any, text_of: Any, style: Any) -> Any:
    pairs = sorted(mapping.items(), key=first_of) if style.is_sorted else mapping.items()
    members = [f"{_key_text(key, style)}{style.colon}{text_of(item, style)}" for key, item in pairs]
    return f"{{{style.comma.join(members)}}}"


def _array_text(items: Any, text_of: Any, style: Any) -> Any:
    return f"[{style.comma.join([text_of(item, style) for item in items])}]"


def _key_text(key: Any, style: Any) -> Any:
    return _scalar_text(key, style) if isinstance(key, Text) else f'"{_scalar_text(key, style)}"'


def _scalar_text(value: Any, style: Any) -> Any:
    if isinstance(value, Text):
        return quoted(value.widened(), style.is_ascii)
    if value is None:
        return "null"
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is int or type(value) is float:
        return _number_text(value)
    return unsupported("a value is not of one of JSON's plain types")


@linked
def _number_text(number: Any) -> Any:
    if isinstance(number, int) or is_finite(number):
        return repr(number)
    return "Infinity" if number > 0 else "-Infinity" if number < 0 else "NaN"


def _block_text(block: Any, style: Any) -> Any:
    view = view_of(block)
    if isinstance(view, dict):
        return _object_text(view, _loaded_text, style)
    return _array_text(view, _loaded_text, style)


def _loaded_text(value: Any, style: Any) -> Any:
    return (
        _block_text(value.block, style) if isinstance(value, View) else _scalar_text(value, style)
    )


_linked_block_text = linked(_block_text)


@folded
def _template_of_fields(names: tuple[str, ...], style: _Style) -> str:
    members = (
        verbatim(json.dumps(name, ensure_ascii=style.is_ascii) + style.colon)
        + f"{{{names.index(name)}}}"
        for name in (sorted(names) if style.is_sorted else names)
    )
    return "{{" + verbatim(style.comma).join(members) + "}}"


@folded
def _template_of_items(count: int, style: _Style) -> str:
    return f"[{verbatim(style.comma).join(['{}'] * count)}]"
