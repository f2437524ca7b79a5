"""Python's operators. On numbers they are instructions, and on other values special methods."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from enum import EnumType, Flag
from functools import partial
from typing import Any

from dryas.compiler.ir import Op
from dryas.compiler.lowering import memory, primitives
from dryas.compiler.lowering.attributes import class_of, is_annotation, special
from dryas.compiler.lowering.builder import Builder, has_member
from dryas.compiler.lowering.counters import LONGEST_STEP, Step
from dryas.compiler.lowering.parameters import as_float, as_int, as_plain
from dryas.compiler.lowering.traps import INEXACT, OVERFLOW
from dryas.compiler.registry import IMPLEMENTATIONS, Intrinsic, intrinsic, is_library
from dryas.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    UNKNOWN,
    Buffer,
    Object,
    Pointer,
    Scalar,
    Static,
    Struct,
    Value,
    is_static,
    static,
)

_RING, _BITS = ("add", "sub", "mul"), ("and", "or", "xor")  # LLVM has the same names for them
_COMPARISONS = {"lt": "gt", "le": "ge", "eq": "eq", "ne": "ne", "gt": "lt", "ge": "le"}  # mirrored
_HOMES_OF_GENERICS = ("builtins", "collections", "typing", "re", "numpy")
_OTHERS = "truediv floordiv mod divmod pow lshift rshift matmul".split()


def _binary(name: str, b: Builder, x: Value, y: Value) -> Value:
    if isinstance(x.type, Scalar) and isinstance(y.type, Scalar):
        return _folded(b, name, x, y) or _on_numbers(b, name, x, y)
    if x.type.cls in (int, float) and y.type.cls in (int, float):
        return _with_a_huge_int(b, name, x, y)
    if isinstance(x.type, Pointer) and name == "add":
        return primitives.advanced(b, x, y)
    if (
        isinstance(x.type, Static)
        and isinstance(y.type, Static)
        and (known := _fixed(b, name, x, y))
    ):
        return known
    if isinstance(x.type.cls, EnumType) or isinstance(y.type.cls, EnumType):
        plain = [_as_operand(b, name, each) for each in (x, y)]
        if plain != [x, y]:
            return _binary(name, b, *plain)
    reflected = _reflected(name)
    attempts = [(x, f"__{name}__", y), (y, reflected, x)]
    left, right = class_of(b, x.type), class_of(b, y.type)
    if left is right and name not in _COMPARISONS:
        attempts.pop()
    elif left is not right and issubclass(right, left):  # a subclass that has its own goes first
        has_its_own = getattr(left, reflected, None) != getattr(right, reflected, None)
        if has_its_own or name in _COMPARISONS:
            attempts.reverse()
    return _first_that_answers(b, attempts, partial(_by_identity, b, name, x, y))


def _reflected(name: str) -> str:
    return f"__{_COMPARISONS.get(name, f'r{name}')}__"


def _with_a_huge_int(b: Builder, name: str, x: Value, y: Value) -> Value:
    """Only a constant, such as `10**23` or `2**64`, has more than 64 bits."""
    other, huge = (x, b.known(y)) if isinstance(y.type, Static) else (y, b.known(x))
    if other.type is INT and name in _COMPARISONS:
        sides = (0, huge) if other is x else (huge, 0)
        return b.constant(getattr(operator, name)(*sides))
    if abs(huge) < 2**1000:
        is_on_floats = other.type is FLOAT and (name not in _COMPARISONS or float(huge) == huge)
        is_scaling = (
            other.type is INT and other is x and name == "truediv" and huge.bit_count() == 1
        )
        if is_on_floats or is_scaling:
            rounded = b.constant(float(huge))
            return _binary(name, b, *((x, rounded) if other is x else (rounded, y)))
    return b.unsupported(OVERFLOW)


def _fixed(b: Builder, name: str, x: Value, y: Value) -> Value | None:
    """Such as `int | None` or `Flags.A | Flags.B`, which mean the same whenever they run."""
    left, right = b.known(x), b.known(y)
    are_types = name == "or" and is_annotation(left) and is_annotation(right)
    are_flags = isinstance(left, Flag) and type(right) is type(left) and name in _BITS
    if are_types or (are_flags and getattr(type(left), f"__{name}__").__module__ == "enum"):
        with suppress(TypeError, ValueError):
            return static(primitives.fold(b, getattr(operator, f"__{name}__"), (left, right)))
    return None


def _as_operand(b: Builder, name: str, value: Value) -> Value:
    """A member of an enum is its number or its text, unless its class has this operator."""
    own = {f"__{name}__", _reflected(name), "__eq__"}
    return value if own & _methods_of(value) else as_plain(b, value)


def _first_that_answers(b: Builder, attempts: list[Any], otherwise: Callable[[], Value]) -> Value:
    if not attempts:
        return otherwise()
    (owner, name, other), *rest = attempts
    is_number = issubclass(class_of(b, other.type), int | float) and not is_library(other.type.cls)
    if isinstance(owner.type, Scalar) and not is_number:
        return _first_that_answers(b, rest, otherwise)
    if name == "__ne__" and "__ne__" not in _methods_of(owner):
        method, finish = special(b, owner, "__eq__"), partial(b.apply, operator.not_)
    else:
        method, finish = special(b, owner, name), None
    answer = b.call(method, other) if method else b.constant(NotImplemented)
    if finish is None and not has_member(answer.type, NotImplemented):
        return answer

    def use(one: Value) -> Value:
        if is_static(one, NotImplemented):
            return _first_that_answers(b, rest, otherwise)
        return finish(one) if finish else one

    return b.split(answer, use)


def _methods_of(value: Value) -> set[str]:
    """Those that were written in Python."""
    bases = value.type.cls.__mro__
    return {name for each in bases for name, one in vars(each).items() if hasattr(one, "__code__")}


def _by_identity(b: Builder, name: str, x: Value, y: Value) -> Value:
    if name not in ("eq", "ne"):
        b.unsupported()
    return b.apply(operator.is_ if name == "eq" else operator.is_not, x, y)


def _in_place(name: str, b: Builder, x: Value, y: Value) -> Value:
    if isinstance(x.type, Scalar | Pointer):
        return _binary(name, b, x, y)
    return _first_that_answers(b, [(x, f"__i{name}__", y)], partial(_binary, name, b, x, y))


def _folded(b: Builder, name: str, x: Value, y: Value) -> Value | None:
    left, right = b.known(x), b.known(y)
    if left is UNKNOWN or right is UNKNOWN or (name in ("pow", "lshift") and not abs(right) < 64):
        return None
    with suppress(ArithmeticError, ValueError, TypeError):
        result = (divmod if name == "divmod" else getattr(operator, f"__{name}__"))(left, right)
        if type(result) is not int or abs(result) < 2**63:
            return b.constant(result)
    return None


def _on_numbers(b: Builder, name: str, x: Value, y: Value) -> Value:
    if name in _BITS and x.type is y.type is BOOL:
        return b.emit(BOOL, f"{name} i1 {x.operand}, {y.operand}")
    if FLOAT not in (x.type, y.type):
        return _on_ints(b, name, as_int(b, x), as_int(b, y))
    integers = [each for each in (x, y) if each.type is INT]
    x, y = as_float(b, x), as_float(b, y)
    if name in _COMPARISONS:
        for each in integers:
            if (known := b.known(each)) is UNKNOWN or abs(known) > 2**53:
                _require_an_exact_comparison(b, each, x, y)
        order = "u" if name == "ne" else "o"
        return b.emit(BOOL, f"fcmp {order}{name} double {x.operand}, {y.operand}")
    if name in _RING:
        return b.emit(FLOAT, f"f{name} double {x.operand}, {y.operand}")
    return b.call(special(b, x, f"__{name}__") or b.unsupported(), y)


def _require_an_exact_comparison(b: Builder, integer: Value, x: Value, y: Value) -> None:
    """Rounding keeps the order of an int and a float, but may make them equal."""
    emit = b.code.emit
    is_large = emit(f"icmp ugt i64 {emit(f'add i64 {integer.operand}, {2**53}')}, {2**54}")
    are_equal = emit(f"fcmp oeq double {x.operand}, {y.operand}")
    b.give_up_if(emit(f"and i1 {is_large}, {are_equal}"), INEXACT)


def _on_ints(b: Builder, name: str, x: Value, y: Value) -> Value:
    operands = f"i64 {x.operand}, {y.operand}"
    is_bounded = b.scope.frame is not None and b.scope.frame.is_bounded
    if name in _COMPARISONS:
        return b.emit(BOOL, f"icmp {'s' * (name not in ('eq', 'ne'))}{name} {operands}")
    if name in _BITS or (name in _RING and is_bounded):
        return b.emit(INT, f"{name} {operands}")
    if name in ("lshift", "rshift") and is_bounded:
        return b.emit(INT, f"{'shl' if name == 'lshift' else 'ashr'} {operands}")
    if name not in _RING:
        return b.call(special(b, x, f"__{name}__") or b.unsupported(), y)
    for factor, other in ((x, y), (y, x)):
        if name == "mul" and (amount := b.known(factor)) is not UNKNOWN and amount > 1:
            return _multiple(b, other, amount)
    function = f"@llvm.s{name}.with.overflow.i64"
    b.module.declare(function, f"declare {{i64, i1}} {function}(i64, i64)")
    if name != "mul" and (amount := b.known(y)) is not UNKNOWN and abs(amount) <= LONGEST_STEP:
        b.code.do(step := Step(b.code, name, x.operand, amount))
        b.give_up_if(step.overflows, OVERFLOW)
        return Value(INT, (step.name,))
    both = b.code.emit(f"call {{i64, i1}} {function}(i64 {x.operand}, i64 {y.operand})")
    b.give_up_if(b.code.emit(f"extractvalue {{i64, i1}} {both}, 1"), OVERFLOW)
    return b.emit(INT, f"extractvalue {{i64, i1}} {both}, 0")


def _multiple(b: Builder, x: Value, factor: int) -> Value:
    """The check is on `x`, so that shifts and sums may make the product, and need not wait."""
    lowest, highest = -(2**63 // factor), (2**63 - 1) // factor
    above = b.code.emit(f"sub i64 {x.operand}, {lowest}")
    b.give_up_if(b.code.emit(f"icmp ugt i64 {above}, {highest - lowest}"), OVERFLOW)
    return b.emit(INT, f"mul i64 {x.operand}, {factor}")


for _name in (*_RING, *_BITS, *_COMPARISONS, *_OTHERS):
    _original = getattr(operator, f"__{_name}__", divmod)
    IMPLEMENTATIONS[_original] = Intrinsic(partial(_binary, _name))
    if hasattr(operator, f"i{_name}"):
        IMPLEMENTATIONS[getattr(operator, f"i{_name}")] = Intrinsic(partial(_in_place, _name))


def _by_method(name: str, b: Builder, value: Value, *others: Value) -> Value:
    return b.split(value, lambda one: b.call(special(b, one, name) or b.unsupported(), *others))


def _unary(name: str, b: Builder, value: Value) -> Value:
    if name == "__neg__" and value.type is INT and b.known(value) is not UNKNOWN:
        return b.constant(-b.known(value))
    return _by_method(name, b, value)


for _original in (operator.neg, operator.pos, operator.invert, operator.abs, abs):
    IMPLEMENTATIONS[_original] = Intrinsic(partial(_unary, f"__{_original.__name__}__"))


@intrinsic(len)
def _length(b: Builder, value: Value) -> Value:
    length = _by_method("__len__", b, value)
    if not is_library(value.type.cls) and "__len__" in _methods_of(value):
        if length.type is not INT:
            b.unsupported()
        b.give_up_if(b.code.emit(f"icmp slt i64 {length.operand}, 0"), "a length is negative")
    return length


@intrinsic(bool, operator.truth)
def _truth(b: Builder, value: Value | None = None) -> Value:
    if value is None or is_static(value, None):
        return b.constant(False)
    if isinstance(value.type.cls, EnumType) and "__bool__" not in _methods_of(value):
        value = as_plain(b, value)
    if isinstance(value.type, Scalar):
        return (
            value if value.type is BOOL else _binary("ne", b, value, b.constant(value.type.cls()))
        )
    if method := special(b, value, "__bool__"):
        return result if (result := b.call(method)).type is BOOL else b.unsupported()
    if not special(b, value, "__len__"):
        return b.constant(True)
    return _binary("gt", b, b.apply(len, value), b.constant(0))


@intrinsic(operator.not_, splits=False)
def _not(b: Builder, value: Value) -> Value:
    holds = b.apply(bool, value)
    if (known := b.known(holds)) is not UNKNOWN:
        return b.constant(not known)
    result = b.emit(BOOL, f"xor i1 {holds.operand}, true")
    if implied := b.implied.get((b.code, holds.operand)):
        b.implied[b.code, result.operand] = implied[0], implied[2], implied[1]
    return result


@intrinsic(operator.is_)
def _is(b: Builder, x: Value, y: Value) -> Value:
    if isinstance(x.type, Static) and isinstance(y.type, Static):
        return b.constant(x.type.value is y.type.value)
    if x.type is y.type is BOOL:
        return _binary("eq", b, x, y)
    if is_static(x, None) or is_static(y, None) or class_of(b, x.type) is not class_of(b, y.type):
        return b.constant(False)
    if not (isinstance(x.type, Object) and isinstance(y.type, Object)):
        b.unsupported()
    # Inputs are copied in, so two that are one object in Python may be two here.
    if not b.in_library and {"local"} not in (x.type.root.origins, y.type.root.origins):
        b.unsupported()
    return b.emit(BOOL, f"icmp eq ptr {x.operand}, {y.operand}")


@intrinsic(operator.is_not, splits=False)
def _is_not(b: Builder, x: Value, y: Value) -> Value:
    return b.apply(operator.not_, b.apply(operator.is_, x, y))


@intrinsic(operator.getitem, splits=False)
def _getitem(b: Builder, container: Value, key: Value) -> Value:
    if isinstance(container.type, Pointer):
        return primitives.load_number(b, container, key)
    if container.type.cls is Buffer:
        return memory.load_item(b, container, key)
    if container.type.cls is tuple and isinstance(container.type, Struct) and key.type is INT:
        items, at = container.items, b.known(key)
        if isinstance(at, int) and 0 <= at < len(items):
            return items[at]
    if isinstance(container.type, Static) and (alias := _alias(b, container.type.value, key)):
        return alias
    return _by_method("__getitem__", b, container, key)


def _alias(b: Builder, generic: Any, key: Value) -> Value | None:
    """Such as `list[int]`, in the annotations of an inner function."""
    is_standard = getattr(generic, "__module__", "").partition(".")[0] in _HOMES_OF_GENERICS
    if is_standard and is_annotation(generic) and (known := b.known(key)) is not UNKNOWN:
        with suppress(TypeError):
            return static(primitives.fold(b, operator.getitem, (generic, known)))
    return None


@intrinsic(operator.setitem, splits=False)
def _setitem(b: Builder, container: Value, key: Value, value: Value) -> Value:
    if isinstance(container.type, Pointer):
        primitives.store_number(b, container, key, value)
    elif container.type.cls is Buffer:
        memory.store_item(b, container, key, value)
    else:
        _by_method("__setitem__", b, container, key, value)
    return b.constant(None)


@intrinsic(operator.delitem, splits=False)
def _delitem(b: Builder, container: Value, key: Value) -> Value:
    return _by_method("__delitem__", b, container, key)


@intrinsic(iter)
def _iter(b: Builder, value: Value) -> Value:
    if is_library(value.type.cls) and hasattr(value.type.cls, "__next__"):
        return value
    return _by_method("__iter__", b, value)


@intrinsic(Op.NEXT)
def advance(b: Builder, iterator: Value) -> Value:
    return _by_method("__next__", b, iterator)


@intrinsic()
def has_method(b: Builder, value: Value, name: Value) -> Value:
    """Whether its class has a special method of this name."""
    return b.constant(special(b, value, b.known(name)) is not None)


@intrinsic()
def call_method(b: Builder, value: Value, name: Value, *arguments: Value) -> Value:
    """A special method, of its class."""
    return _by_method(b.known(name), b, value, *arguments)
