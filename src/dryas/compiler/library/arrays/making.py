"""New arrays: from Python's values, and from nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dryas.compiler.library.arrays.layouts import MISFIT, Layout, allocated, is_by_columns
from dryas.compiler.library.arrays.ndarray import (
    FROZEN,
    Array,
    array_of,
    as_kind,
    assign,
    contiguous,
    copy_by_rows,
    copy_of,
    fill,
    form_with,
    function,
    is_scalar,
    new_array,
    require_writable,
    view_of,
)
from dryas.compiler.library.arrays.roundings import require_separate_roundings
from dryas.compiler.library.arrays.scalars import (
    KINDS,
    Bool,
    Complex128,
    Float64,
    Int64,
    Scalar,
    common_kind,
    converted,
    for_each_type,
    kind_named,
    kind_of,
    number_in,
    promoted,
    store,
)
from dryas.compiler.library.lists import List
from dryas.compiler.library.maths.complexes import Complex
from dryas.compiler.library.numbers import ceiling, divided, is_below, is_finite, truncated
from dryas.compiler.library.sequences import Range
from dryas.compiler.library.text.binary import Bytes
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import (
    copy_bytes,
    each,
    give_up,
    pointer,
    select,
    set_bytes,
    unsupported,
)
from dryas.compiler.lowering.records import count_of, is_struct, joined
from dryas.compiler.registry import bounded, implements, intrinsic, python_class
from dryas.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    NEVER,
    Object,
    Static,
    Struct,
    Type,
    Value,
    is_static,
    members_of,
    static,
)

DTYPE_VARIES = "the dtype of an array varies"
_LONGEST_AXIS = 2**31
_TOO_LONG = "an array's length is negative or huge"


def _leaves(b: Builder, whole: Type, depth: int) -> Iterator[tuple[Any, int]]:
    """The kind of each number that a value of this type may hold, and how deep it lies."""
    for kind in members_of(whole):
        if kind in (BOOL, INT, FLOAT):
            yield {BOOL: Bool, INT: Int64, FLOAT: Float64}[kind], depth
        elif issubclass(kind.cls, Scalar) or python_class(kind.cls) is str:
            yield (kind.cls if issubclass(kind.cls, Scalar) else str), depth
        elif kind.cls is Complex:
            yield Complex128, depth
        elif is_static(Value(kind), None):
            yield None, depth
        elif kind.cls is Range:
            yield Int64, depth + 1
        elif isinstance(kind, Object) and kind.cls is List and depth < 8:
            items = kind.root.fields["items"]
            assert isinstance(items, Object)
            yield from _leaves(b, items.root.fields.get("item", NEVER), depth + 1)
        elif isinstance(kind, Struct) and isinstance(form := next(iter(kind.items), 0), Static):
            if kind.cls is not Array:
                b.unsupported("it makes an array of objects")
            yield form.value.kind, depth + form.value.ndim
        elif isinstance(kind, Struct) and issubclass(python_class(kind.cls), tuple):
            for item in kind.items:  # a long tuple has a list inside
                yield from _leaves(b, item, depth + issubclass(kind.cls, tuple))
        else:
            b.unsupported("it makes an array of objects")


@intrinsic()
def _form_of(b: Builder, value: Value, wanted: Value) -> Value:
    leaves = set(_leaves(b, value.type, 0)) or {(Float64, 1)}
    kinds, depths = ({leaf[at] for leaf in leaves} for at in (0, 1))
    kind = b.known(wanted)
    if len(depths) > 1 or (str in kinds and kind not in (Float64, Int64)):
        b.unsupported("it makes an array of objects or of text")
    return static(form_with(kind or common_kind(*kinds - {None} or {Float64}), depths.pop()))


@intrinsic()
def kind_within(b: Builder, values: Value) -> Value:
    """One that holds any number that such values may have."""
    kinds = {kind for kind, _ in _leaves(b, values.type, 0) if kind} or {Float64}
    return b.unsupported() if str in kinds else static(common_kind(*kinds))


def _from_values(values: Any, wanted: Any, takes_none: Any = False) -> Array:
    form = _form_of(values, wanted)
    made = new_array(form.kind, _shape_of(values, form.ndim))
    has_the_kind = _put(values, form.kind, made.layout, takes_none and wanted is not None)
    # A list that may hold floats or ints might hold only ints, and an empty one counts as floats.
    if wanted is None and not has_the_kind and (made.size != 0 or form.kind is not Float64):
        give_up(DTYPE_VARIES)
    return made


@for_each_type
def _shape_of(values: Any, ndim: Any) -> Any:
    if isinstance(values, Array):
        return values.shape
    if ndim <= 1:
        return (len(values),) if ndim else ()
    if len(values) == 0:
        give_up("the number of an array's axes varies")
    return joined((len(values),), _shape_of(values[0], ndim - 1))


@for_each_type
@bounded
def _put(values: Any, kind: Any, layout: Layout, takes_none: Any) -> Any:
    """Whether any of them has that very kind."""
    at, shape = layout.address, layout.shape
    if values is None:
        if not (takes_none and kind.is_float) or kind.is_complex or count_of(shape):
            give_up("it makes an array of objects")
        store(kind, at, np.nan)
        return False
    if isinstance(values, str):
        store(kind, at, float(values) if kind.is_float else int(values))
        return False
    if count_of(shape) == 0:
        number = values.item() if isinstance(values, Array) else number_in(values)
        store(kind, at, converted(number, kind))
        return promoted(kind_of(values)) is kind
    if isinstance(values, Array):
        if values.shape != shape:
            give_up(MISFIT)
        assign(array_of(kind, layout), values)
        return values.kind is kind
    if len(values) != shape[0]:
        give_up(MISFIT)
    has_the_kind = False
    for item in values:
        has_the_kind |= _put(item, kind, Layout(at, shape[1:], layout.strides[1:]), takes_none)
        at += layout.strides[0]
    return has_the_kind


@for_each_type
def as_array(a: Any, dtype: Any = None) -> Any:
    if isinstance(a, Array):
        return a if dtype is None else as_kind(a, kind_named(dtype))
    return _from_values(a, kind_named(dtype, None))


@function(np.asarray, np.asanyarray)
def array_unless_it_is(a: Any, dtype: Any = None) -> Any:
    return as_array(a, dtype) if isinstance(a, Array) else array(a, dtype)


@function(np.array)
def array(object: Any, dtype: Any = None, *, copy: Any = True) -> Any:
    if copy is not True:
        unsupported("")
    if isinstance(object, Array):
        return copy_of(object, kind_named(dtype, object.kind))
    return _from_values(object, kind_named(dtype, None), takes_none=True)


@function(np.fromiter)
def from_iterable(items: Any, /, dtype: Any) -> Any:
    made = _from_values(list(items), kind_named(dtype))
    return made if made.ndim == 1 else unsupported("")


@function(np.frombuffer)
def from_bytes(buffer: Bytes, dtype: Any = None) -> Array:
    kind = kind_named(dtype)
    if kind is Bool:
        unsupported("")
    if buffer.size % kind.width:
        give_up(MISFIT)
    made = allocated((buffer.size // kind.width,), kind.width)
    copy_bytes(made.start, buffer.data, buffer.size)
    return array_of(kind, made, FROZEN)


@function(np.ascontiguousarray)
def as_contiguous_array(a: Any, dtype: Any = None) -> Any:
    a = as_array(a, dtype)
    return contiguous(a) if a.ndim else unsupported("")


@for_each_type
def as_numpy(value: Any) -> Any:
    """A scalar or an array."""
    kind = kind_of(value)
    if kind is None:
        return _from_values(value, None)
    return value if isinstance(value, (Scalar, Array)) else promoted(kind)(value)


@function(np.copy)
def copy_in_its_order(a: Any) -> Any:
    return array(a)


@function(method="copy")
def copy(a: Array) -> Array:
    return copy_by_rows(a)


@function(method="astype")
def astype(a: Any, dtype: Any, *, copy: Any = True) -> Any:
    if not copy and isinstance(a, Array):
        return as_kind(a, kind_named(dtype))
    return as_dtype(a, kind_named(dtype))


def as_dtype(a: Any, kind: Any) -> Any:
    """A new array or a scalar."""
    return copy_of(a, kind) if isinstance(a, Array) else kind(converted(number_in(a), kind))


Scalar.astype = astype  # type: ignore[attr-defined]


def _constructor(kind: Any) -> Any:
    def construct(value: Any = 0, /) -> Any:
        if isinstance(value, str) and (kind is Float64 or kind is Int64):
            return kind(float(value) if kind.is_float else int(value))
        if is_scalar(value):
            return as_dtype(value, kind)
        made = as_array(value, kind.original)
        return made if made.ndim else kind(made.item())

    return for_each_type(construct)


for _original, _kind in KINDS.items():
    implements(_original)(_constructor(_kind))


@for_each_type
def shape_from(shape: Any) -> Any:
    """A `shape` argument, as a tuple of ints."""
    if is_struct(shape) and isinstance(shape, tuple):
        return each(axis_length, shape)
    return (axis_length(shape),)


@for_each_type
def axis_length(length: Any) -> int:
    if not is_below(whole := integer(length), _LONGEST_AXIS):
        give_up(_TOO_LONG)
    return whole


@for_each_type
def integer(value: Any) -> int:
    """NumPy takes no bool for an index or a length."""
    number = number_in(value)
    return number if type(number) is int else unsupported("")


@function(np.zeros, np.empty)
def zeros(shape: Any, dtype: Any = None) -> Array:
    return cleared(new_array(kind_named(dtype), shape_from(shape)))


@bounded
def cleared(made: Array) -> Array:
    set_bytes(pointer("u1", made.layout.address), 0, made.size * made.kind.width)
    return made


@function(np.ones)
def ones(shape: Any, dtype: Any = None) -> Array:
    return full(shape, 1.0, dtype)


@function(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    kind = kind_named(dtype, promoted(kind_of(as_numpy(fill_value))))
    fill(made := new_array(kind, shape_from(shape)), fill_value)
    return made


def _like(a: Any, dtype: Any) -> Array:
    a = as_array(a)
    kind = kind_named(dtype, a.kind)
    return array_of(kind, allocated(a.shape, kind.width, is_by_columns(a.layout)))


@function(np.zeros_like, np.empty_like)
def zeros_like(a: Any, dtype: Any = None) -> Array:
    return cleared(_like(a, dtype))


@function(np.ones_like)
def ones_like(a: Any, dtype: Any = None) -> Array:
    return full_like(a, 1, dtype)


@function(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Array:
    fill(made := _like(a, dtype), fill_value)
    return made


@function(method="fill")
def fill_with(a: Array, value: Any, /) -> None:
    require_writable(a)
    fill(a, value)


@function(np.identity)
def identity(n: Any, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


@function(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    fill(diagonal(made := zeros((N, N if M is None else M), dtype), k), 1)
    return made


def diagonal(a: Array, offset: Any = 0) -> Array:
    if a.ndim != 2:
        unsupported("")
    (rows, columns), (down, across) = a.shape, a.layout.strides
    below, above = max(-integer(offset), 0), max(integer(offset), 0)
    axis_length(below + above)
    start = a.layout.address + below * down + above * across
    return view_of(
        a, Layout(start, (max(min(rows - below, columns - above), 0),), (down + across,))
    )


@function(np.arange)
def arange(start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None) -> Array:
    if stop is None:
        start, stop = 0, start
    if not (_is_wide(start) and _is_wide(stop) and _is_wide(step)):
        unsupported("")
    start, stop, step = number_in(start), number_in(stop), number_in(step)
    count = ceiling(float((stop - start) / step))
    if not is_finite(count) or count >= _LONGEST_AXIS or (count == 0.0 and stop != start):
        give_up(_TOO_LONG)
    own = Int64 if type(start + stop + step) is int else Float64
    kind = kind_named(dtype, own)
    if own is Float64 and kind is not own:
        unsupported("")
    made = new_array(own, (truncated(select(count > 0.0, count, 0.0)),))
    _count_up(made, converted(start, own), converted(start + step, own))
    if own is not kind and not (-(2**24) < start < 2**24 and -(2**24) < stop < 2**24):
        give_up(_TOO_LONG)
    return as_kind(made, kind) if kind.is_float or own is kind else _narrowed(made, kind)


def _narrowed(a: Array, kind: Any) -> Array:
    if kind is Bool or a.length < 2:
        give_up(_TOO_LONG)
    each(converted, (a.at(0).value, a.at(a.length - 1).value), (kind, kind))
    return copy_of(a, kind)


def _is_wide(number: Any) -> bool:
    kind = promoted(kind_of(number))
    return kind is Int64 or kind is Float64


@bounded
def _count_up(made: Array, first: Any, second: Any) -> None:
    """NumPy takes the step from the first two items."""
    if made.kind.is_float:
        require_separate_roundings()
    items, at = pointer(made.kind.code, made.layout.address), 0
    while at < made.length:
        items[at] = select(at < 2, select(at == 0, first, second), first + at * (second - first))
        at += 1


@function(np.linspace)
@bounded
def linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Array:
    if not (_is_wide(start) and _is_wide(stop)):
        unsupported("")
    start, stop = float(number_in(start)), float(number_in(stop))
    made = new_array(Float64, (axis_length(num),))
    steps, items, at = made.length - endpoint, pointer("f8", made.layout.address), 0
    step = divided(stop - start, float(select(steps > 0, steps, 1)))
    if not is_finite(step * made.length + start) or (step == 0.0 and stop != start):
        give_up("the steps are huge or tiny")
    while at < made.length:
        items[at] = at * step + start
        at += 1
    if endpoint and made.length > 1:
        items[steps] = stop
    return made
