"""Python's strings, on Arrow's kernels. Where their Unicode rules differ, Python gets the row."""

import operator
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dryas.columns import arrow
from dryas.columns.arrow import Arrow, opened, pa, pc
from dryas.columns.kinds import Column, Lists, Numbers, Repeated
from dryas.columns.large import frozen, kernels
from dryas.columns.records import Records
from dryas.compiler.ir import Method
from dryas.lambdas.operations.arithmetic import COMPARISONS
from dryas.lambdas.operations.by_row import Operation, patched, require

WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))  # U+3000 is the last

_ARROW_COMPARISONS = ("less", "less_equal", "equal", "not_equal", "greater", "greater_equal")
_ASCII_METHODS = {
    **{name: f"ascii_{name}" for name in ("lower", "upper", "swapcase", "capitalize", "title")},
    **{f"is{name}": f"ascii_is_{name}" for name in ("alpha", "alnum", "lower", "upper", "title")},
    **dict.fromkeys(("isdigit", "isdecimal", "isnumeric"), "ascii_is_decimal"),
}
_SEARCHES = {"startswith": "starts_with", "endswith": "ends_with", "count": "count_substring"}
_TRIMS = {"strip": "utf8_trim", "lstrip": "utf8_ltrim", "rstrip": "utf8_rtrim"}


def _is_text(column: Column) -> bool:
    return isinstance(column, Arrow) and column.kind is str


def _is_encodable(value: Any) -> bool:
    """Arrow cannot hold a lone surrogate."""
    return type(value) is str and value.encode(errors="ignore").decode() == value


def _is_pattern(value: Any) -> bool:
    """Arrow has rules of its own for an empty one."""
    return _is_encodable(value) and value != ""


def _operand(column: Any) -> Any:
    if isinstance(column, Repeated) and _is_encodable(column.value):
        return arrow.encoded([column.value])[0]
    return column.array if _is_text(column) else None


def _operands(*columns: Column) -> list[Any] | None:
    if not any(map(_is_text, columns)):  # then Arrow need not even load
        return None
    operands = list(map(_operand, columns))
    return None if any(each is None for each in operands) else operands


def _on_text(compute: Any, *first: Any) -> Operation:
    """Makes an operation of a function of an array of strings and some constants."""

    def operation(text: Any, *rest: Any) -> Column | None:
        if not _is_text(text) or not all(isinstance(each, Repeated) for each in rest):
            return None
        result = compute(*first, text.array, *(each.value for each in rest))
        return result if result is None or isinstance(result, Column) else opened(result)

    return operation


def _beyond_ascii(text: Any) -> NDArray[np.bool_]:
    if arrow.text_buffers(text)[1].max(initial=0) < 128:
        return np.zeros(len(text), bool)
    return ~arrow.to_numpy(pc.string_is_ascii(text))


def _ascii_method(name: str, text: Any) -> Column:
    result = opened(pc.call_function(_ASCII_METHODS[name], [text]))
    return patched(result, _beyond_ascii(text), getattr(str, name), [Arrow(text)])


def _search(kernel: str, text: Any, pattern: Any) -> Any:
    return getattr(pc, kernel)(text, pattern) if _is_pattern(pattern) else None


def _find(text: Any, pattern: Any) -> Column | None:
    if (bytes_before := _search("find_substring", text, pattern)) is None:
        return None
    arguments = [Arrow(text), Repeated(pattern, len(text))]
    return patched(opened(bytes_before), _beyond_ascii(text), str.find, arguments)


def _trim(kernel: str, text: Any, characters: Any = WHITESPACE) -> Any:
    return _search(kernel, text, characters)


def _replace(text: Any, old: Any, new: Any) -> Any:
    return pc.replace_substring(text, old, new) if _is_pattern(old) and _is_encodable(new) else None


def _split(text: Any, *arguments: Any) -> Any:
    if not arguments:
        return _words(text)
    separator, most = (*arguments, -1)[:2]
    if len(arguments) > 2 or not _is_pattern(separator) or type(most) is not int or most >= 2**31:
        return None
    return pc.split_pattern(text, separator, max_splits=None if most < 0 else most)


def _words(text: Any) -> Column:
    offsets, data = arrow.text_buffers(text)
    if compiled := kernels.for_values(len(data) // 4):
        starts, *words = compiled.split_words(frozen(offsets), frozen(data))
        return Lists(starts, Arrow(arrow.text_of(*words)))
    # Bytes 28 to 31 are spaces to Python, but not to the quicker kernel.
    is_simple = data.max(initial=0) < 128 and not (data - 28 < 4).any()
    split = pc.ascii_split_whitespace if is_simple else pc.utf8_split_whitespace
    pieces = cast(Lists, opened(split(text)))
    words = cast(Arrow, pieces.items).array
    if (filled := np.diff(arrow.text_buffers(words)[0]) > 0).all():
        return pieces
    empty = np.flatnonzero(~filled)
    offsets = pieces.offsets - np.searchsorted(empty, pieces.offsets)
    return Lists(offsets, Arrow(words.filter(arrow.to_arrow(filled))))


def _item(text: Any, index: Any) -> Any:
    if type(index) is int and abs(index) < 2**31:
        lengths = arrow.to_numpy(pc.utf8_length(text))
        require((lengths > (index if index >= 0 else ~index)).all(), "a string is too short")
        index = slice(index, index + 1 or None)
    if type(index) is not slice or index.step is not None:
        return None
    ends = [0 if index.start is None else index.start, 2**31 if index.stop is None else index.stop]
    if not all(type(end) is int and abs(end) <= 2**31 for end in ends):
        return None
    return pc.utf8_slice_codeunits(text, *ends)


def _parse(cls: type, text: Any) -> Any:
    """Arrow reads plain numbers as Python does; each has spellings that the other lacks."""
    allowed = np.zeros(256, bool)
    allowed[list(b"0123456789-" if cls is int else b"0123456789+-.eE")] = True
    if not allowed[arrow.text_buffers(text)[1]].all():
        return None
    try:
        return text.cast(pa.int64() if cls is int else pa.float64())
    except pa.ArrowInvalid:
        return None


def _compare(kernel: str, *columns: Column) -> Column | None:
    operands = _operands(*columns)
    return None if operands is None else opened(pc.call_function(kernel, operands))


def _joined(separator: Column, *columns: Column) -> Column | None:
    operands = _operands(*columns, separator) if any(map(_is_text, columns)) else None
    return None if operands is None else Arrow(pc.binary_join_element_wise(*operands))


def _join(separator: Column, items: Column) -> Column | None:
    if isinstance(items, Records) and items.shape.is_sequence:
        return _joined(separator, *items.fields)
    return None


def _to_text(column: Column) -> Column | None:
    if isinstance(column, Numbers) and column.kind is int:
        return Arrow(arrow.to_arrow(column.array).cast(pa.large_string()))
    return _unchanged(column)


def _unchanged(column: Column) -> Column | None:
    return column if _is_text(column) else None


OPERATIONS: dict[Any, Operation] = {
    **{Method(name): _on_text(_ascii_method, name) for name in _ASCII_METHODS},
    **{Method(name): _on_text(_search, kernel) for name, kernel in _SEARCHES.items()},
    **{Method(name): _on_text(_trim, kernel) for name, kernel in _TRIMS.items()},
    **{
        function: partial(_compare, kernel)
        for function, kernel in zip(COMPARISONS, _ARROW_COMPARISONS, strict=True)
    },
    Method("find"): _on_text(_find),
    Method("replace"): _on_text(_replace),
    Method("split"): _on_text(_split),
    Method("join"): _join,
    operator.add: lambda *columns: _joined(Repeated("", 0), *columns),
    operator.contains: _on_text(_search, "match_substring"),
    operator.getitem: _on_text(_item),
    len: _on_text(lambda text: pc.utf8_length(text)),
    bool: _on_text(lambda text: Numbers(np.diff(arrow.text_buffers(text)[0]) > 0)),
    int: _on_text(_parse, int),
    float: _on_text(_parse, float),
    str: _to_text,
    format: _to_text,
    str.__str__: _unchanged,
}
