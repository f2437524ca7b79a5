"""Any ufunc, on arrays or on scalars, by way of NumPy's inner loop."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import numpy as np
from numpy._core import umath
from numpy.linalg import _umath_linalg

from dryas.compiler.library.arrays.layouts import (
    MISFIT,
    ODD_LAYOUT,
    REUSED,
    Layout,
    is_by_columns,
    is_packed,
    mapped,
    may_overlap,
    padded,
    require_forwards,
    room_for_one,
    stretched,
    walk,
)
from dryas.compiler.library.arrays.making import as_array, as_dtype, as_numpy
from dryas.compiler.library.arrays.native import address_of, call_at, inner_loop
from dryas.compiler.library.arrays.ndarray import (
    Array,
    array_of,
    as_kind,
    assign,
    copy_of,
    function,
    lone,
    require_writable,
)
from dryas.compiler.library.arrays.scalars import (
    WARNS,
    WEAK_KINDS,
    Bool,
    Complex128,
    Float64,
    Scalar,
    common_kind,
    converted,
    for_each_type,
    kind_for,
    kind_of,
    load,
    number_in,
    promoted,
    require_real,
    store,
)
from dryas.compiler.library.maths.powers import square_root
from dryas.compiler.library.numbers import ceiling, floor, is_finite, magnitude, nearest_whole
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import (
    each,
    folded,
    give_up,
    is_known,
    scratch,
    select,
    unsupported,
)
from dryas.compiler.lowering.records import count_of, joined, repeated
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined
from dryas.compiler.types import Value, struct

NEGATIVE_POWER = "an integer has a negative power"

# IEEE 754 fixes their results, so NumPy's vector and scalar code agree.
_EXACT = "add subtract multiply divide sqrt square negative absolute floor ceil rint sign".split()
# Some others, such as `negative` and `isnan`, go wrong on strides that NumPy seldom gives them.
_PLAINEST = "add subtract multiply divide".split()
# These of SciPy's never call Python.
_SPECIAL = "erf erfc erfinv expit logit gamma gammaln ndtr ndtri betaln xlogy j0 j1 i0".split()
_CLIP = vars(umath)["clip"]


def _dtypes_of_loop(ufunc: Any, kinds: tuple[Any, ...]) -> Any:
    if ufunc.__name__.startswith("logical") or set(kinds) <= set(WEAK_KINDS):
        kinds = tuple(map(common_kind, kinds))  # Python's numbers yield to nothing
    common = np.dtype(common_kind(*kinds).original)
    given = [each if each in WEAK_KINDS else np.dtype(each.original) for each in kinds]
    dtypes = ufunc.resolve_dtypes((*(common if type(d) is type else d for d in given), None))
    # A comparison has loops for Python's ints, which agree with these on any int that fits.
    if dtypes[-1].kind != "b" and dtypes != ufunc.resolve_dtypes((*given, None)):
        raise NotImplementedError
    return dtypes


class Plan:
    """What NumPy does for one ufunc, given the kinds of its operands."""

    def __init__(self, ufunc: Any, *kinds: Any) -> None:
        name = ufunc.__name__
        homes = [np, umath, _umath_linalg, name in _SPECIAL and sys.modules.get("scipy.special")]
        is_trusted = any(getattr(each, name, None) is ufunc for each in homes)
        if not is_trusted or (ufunc.nin, ufunc.nout) != (len(kinds), 1):
            raise NotImplementedError
        dtypes = _dtypes_of_loop(ufunc, kinds)
        self.inner = inner_loop(ufunc, dtypes[:-1])
        self.kinds, self.result = tuple(map(kind_for, dtypes[:-1])), kind_for(dtypes[-1])
        self.is_exact = name in _EXACT or not self.result.is_float
        self.takes_any_runs = name in _PLAINEST
        if Complex128 in self.kinds:
            self.is_exact, self.takes_any_runs = name in ("add", "subtract"), False
        # Vector code fuses a complex product with its sum, and so `a * b` is not even `b * a`.
        self.is_fused = self.result is Complex128 and name in ("multiply", "square")


plan_for = folded(cache(Plan))
_is_elementwise = folded(lambda ufunc: ufunc.signature is None)
_may_cast = folded(lambda kind, to: bool(np.can_cast(kind.original, to.original, "same_kind")))


class Loop(Immutable):
    """The kernel that is NumPy's. One piece of code serves for every ufunc and dtype."""

    function: int
    context: int
    data: int
    is_exact: bool
    takes_any_runs: bool
    may_warn: bool

    def run(self, count: int, addresses: Any, steps: Any) -> None:
        self.call(addresses, (count,), steps)

    def call(self, addresses: Any, counts: Any, steps: Any) -> None:
        arrays = each(_in_memory, (addresses, counts, steps))
        call_at(None, self.function, self.context, arrays[0], arrays[1], arrays[2], self.data)


@intrinsic()
def _in_memory(b: Builder, numbers: Value) -> Value:
    start = b.apply(scratch, b.constant("i8"), b.constant(len(numbers.items)))
    for at, number in enumerate(numbers.items):
        b.code.do(f"store i64 {number.operand}, ptr {b.code.offset(start.operand, 8 * at)}")
    return start


@intrinsic()
def loop_of(b: Builder, plan: Value) -> Value:
    known = b.known(plan)
    inner = known.inner
    symbols = (inner.function, inner.context, inner.data)
    addresses = [b.apply(address_of, b.constant(each)) for each in symbols]
    may_warn = inner.may_warn and (known.result is not Bool or Complex128 in known.kinds)
    flags = map(b.constant, (known.is_exact, known.takes_any_runs, may_warn))
    return struct(Loop, [*addresses, *flags], Loop.__fields__)


@intrinsic()
def most_axes(b: Builder, operands: Value) -> Value:
    arrays = [each for each in operands.items if each.type.cls is Array]
    return b.constant(max((b.known(each.field("form")).ndim for each in arrays), default=0))


@for_each_type
def as_operand(value: Any) -> Any:
    """Python's numbers stay as they are, since they yield to an array's dtype."""
    return as_array(value) if kind_of(value) is None else value


def layout_of(operand: Any, kind: Any, ndim: Any) -> Layout:
    is_array = isinstance(operand, Array)
    return padded(as_kind(operand, kind).layout if is_array else lone(operand, kind), ndim)


@for_each_type
def applied(ufunc: Any, *operands: Any) -> Any:
    operands = each(as_operand, operands)
    if ufunc is np.power:
        _require_a_plain_power(operands[0], operands[1])
    if not _is_elementwise(ufunc):
        unsupported("")
    plan, ndim = plan_for(ufunc, *each(kind_of, operands)), most_axes(operands)
    if ndim > 1 and (ufunc is np.fmin or ufunc is np.fmax):
        unsupported("")  # which of two zeros they choose depends on where NumPy's runs end
    layouts = each(layout_of, operands, plan.kinds, repeated(ndim, count_of(operands)))
    if ndim:
        made = array_of(plan.result, mapped(loop_of(plan), plan.result.width, layouts))
        if plan.is_fused and (made.size == 1 or made.size * made.kind.width >= REUSED):
            give_up("it multiplies one complex number, or a great many")
        return made
    if plan.is_fused and ufunc is np.square:
        unsupported("")
    _apply_once(loop_of(plan), layouts, result := room_for_one(), plan.result.width)
    return plan.result(load(plan.result, result))


@outlined
def _apply_once(loop: Loop, operands: Any, result: int, width: int) -> None:
    operands = each(padded, operands, repeated(1, count_of(operands)))
    walk(loop, joined(operands, (Layout(result, (1,), (width,)),)))


def _require_a_plain_power(base: Any, exponent: Any) -> None:
    is_whole = not promoted(kind_of(base), kind_of(exponent)).is_float
    if not isinstance(exponent, Array):
        if is_whole and number_in(exponent) < 0:
            give_up(NEGATIVE_POWER)
        return
    if is_whole and exponent.size and exponent.min().value < 0:
        give_up(NEGATIVE_POWER)
    # The loop takes short cuts if one exponent serves a whole run, and NumPy's runs may differ.
    if not is_whole and exponent.ndim:
        is_turned = isinstance(base, Array) and is_by_columns(base.layout)
        if exponent.shape[-1] == 1 or is_turned or is_by_columns(exponent.layout):
            give_up(ODD_LAYOUT)


def raised(a: Array, exponent: Any) -> Any:
    """`a ** exponent`."""
    if a.kind is Bool:
        unsupported("")
    if type(exponent) is int and is_known(exponent) and exponent == 2:
        return applied(np.square, a)
    if (
        a.kind.is_complex
        and not isinstance(exponent, Array)
        and number_in(exponent) in (-1, 0.5, 2)
    ):
        give_up("NumPy has a short cut for the power")
    return applied(np.power, a, exponent)


@for_each_type
def update(ufunc: Any, target: Array, other: Any) -> Array:
    """`ufunc(target, other, out=target)`."""
    other = as_operand(other)
    plan = plan_for(ufunc, target.kind, kind_of(other))
    is_direct = plan.is_exact and plan.kinds[0] is target.kind and plan.result is target.kind
    if not is_direct or ufunc is np.power or most_axes((other,)) > target.ndim or not target.ndim:
        return put_in(target, applied(ufunc, target, other), ufunc, (target, other))
    require_writable(target)
    if isinstance(other, Array) and may_overlap(other.layout, target.layout):
        other = copy_of(other, other.kind)
    _update(loop_of(plan), target.layout, layout_of(other, plan.kinds[1], target.ndim))
    return target


@outlined
def _update(loop: Loop, target: Layout, other: Layout) -> None:
    walk(loop, (target, stretched(other, target.shape), target))


def put_in(target: Array, result: Any, ufunc: Any, operands: Any) -> Array:
    """The result was made apart, where NumPy would make it in the target."""
    require_writable(target)
    if not (isinstance(result, Array) and _may_cast(result.kind, target.kind)):
        unsupported("the result does not fit the array")
    require_a_plain_target(target, result.shape, ufunc, each(as_operand, operands))
    assign(target, result)
    return target


def require_a_plain_target(target: Array, shape: Any, ufunc: Any, operands: Any) -> None:
    """One in which the ufunc rounds as it does in a new array of this shape."""
    if not _is_elementwise(ufunc):
        if not is_packed(target.layout, target.kind.width):
            give_up(ODD_LAYOUT)
    elif not plan_for(ufunc, *each(kind_of, operands)).is_exact:
        if shape != target.shape:
            give_up(ODD_LAYOUT)
        require_forwards(target.layout.strides)
        each(_require_same_or_apart, operands, repeated(target, count_of(operands)))


@for_each_type
def _require_same_or_apart(operand: Any, target: Array) -> None:
    if isinstance(operand, Array):
        a, b = operand.layout, target.layout
        is_same = (a.address, a.shape, a.strides) == (b.address, b.shape, b.strides)
        if may_overlap(a, b, target.kind.width) and not is_same:
            give_up(ODD_LAYOUT)


def _real_root(x: float) -> Any:
    if x < 0.0:
        give_up(WARNS)
    return Float64(square_root(x))


_INSTRUCTIONS: dict[Any, Any] = {
    np.sqrt: _real_root,
    np.absolute: lambda x: Float64(magnitude(x)),
    np.floor: lambda x: Float64(floor(x)),
    np.ceil: lambda x: Float64(ceiling(x)),
    np.rint: lambda x: Float64(nearest_whole(x)),
    np.isnan: lambda x: Bool(x != x),
    np.isfinite: lambda x: Bool(is_finite(x)),
}
_instruction_for = folded(_INSTRUCTIONS.get)


@for_each_type
def unary(ufunc: Any, x: Any) -> Any:
    """With no call, where one instruction will do."""
    if isinstance(x, float) and (instruction := _instruction_for(ufunc)) is not None:
        return instruction(number_in(x))
    return applied(ufunc, x)


class _Choice(Immutable):
    """The kernel of `where`."""

    kind: Any

    is_exact, takes_any_runs, may_warn = True, True, False

    @bounded
    def run(self, count: int, addresses: Any, steps: Any) -> None:
        test, then, otherwise, to = addresses
        while count > 0:
            store(self.kind, to, load(self.kind, select(load(Bool, test), then, otherwise)))
            test, then, otherwise = test + steps[0], then + steps[1], otherwise + steps[2]
            to, count = to + steps[3], count - 1


@function(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    if count_of(choices) != 2:
        return unsupported("") if count_of(choices) else as_array(condition).nonzero()
    operands = each(as_operand, joined((condition,), choices))
    kind, ndim = promoted(kind_of(operands[1]), kind_of(operands[2])), most_axes(operands)
    layouts = each(layout_of, operands, (Bool, kind, kind), repeated(ndim or 1, 3))
    made = mapped(_Choice(kind), kind.width, layouts)
    return array_of(kind, made if ndim else Layout(made.address, (), ()))


@function(np.clip)
def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    return clipped(as_numpy(a), a_min, a_max)


@function(method="clip")
def clipped(a: Any, min: Any = None, max: Any = None) -> Any:
    if min is None or max is None:
        return applied(np.minimum, a, max) if min is None else applied(np.maximum, a, min)
    min, max = as_operand(min), as_operand(max)
    made = applied(_CLIP, a, min, max)
    require_real(kind_of(made))
    # The loop chooses the other of two zeros if the bounds are the same for a whole run.
    if most_axes((min, max)) and made.kind.is_float:
        is_plain = made.ndim == 1 and (_varies(min) or _varies(max))
        if not (is_plain or made.all()):
            give_up(ODD_LAYOUT)
    return made


def _varies(bound: Any) -> bool:
    if not (isinstance(bound, Array) and bound.ndim):
        return False
    return bound.length > 1 and bound.layout.strides[0] != 0


@function(np.round, np.around, method="round")
def rounded(a: Any, decimals: int = 0) -> Any:
    """NumPy scales, rounds and scales back, which is not what Python's `round` does."""
    require_real(kind_of(a := as_numpy(a)))
    if not kind_of(a).is_float:
        if decimals < 0 or kind_of(a) is Bool:
            give_up("it rounds integers")
        return as_dtype(a, kind_of(a))
    if isinstance(a, Array) and a.ndim > 1 and is_by_columns(a.layout):
        give_up(ODD_LAYOUT)
    if decimals == 0:
        return unary(np.rint, a)
    scale = float(10 ** abs(decimals))
    if decimals > 0:
        return unary(np.rint, a * scale) / scale
    return unary(np.rint, a / scale) * scale


Scalar.clip, Scalar.round = clipped, rounded  # type: ignore[attr-defined]


@function(np.isclose)
def is_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = as_operand(a), as_operand(b)
    if isinstance(b, (Array, Scalar)):
        b = as_dtype(b, promoted(kind_of(b), float))
    else:
        b = converted(b, Float64)
    if not is_finite(rtol + atol):
        give_up(WARNS)
    is_near = applied(np.less_equal, abs(a - b), atol + rtol * abs(b))
    return is_near & unary(np.isfinite, b) | (a == b)


@function(np.allclose)
def are_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
    return bool(as_array(is_close(a, b, rtol, atol)).all())


@function(np.array_equal)
def are_equal(a1: Any, a2: Any) -> bool:
    a, b = as_array(a1), as_array(a2)
    if a.ndim != b.ndim:
        unsupported(MISFIT)
    return a.shape == b.shape and bool(as_array(a == b).all())
