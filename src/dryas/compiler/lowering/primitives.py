"""What the library is built on: machine instructions, C functions, pointers and static tests."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, cast

from dryas.compiler.lowering.builder import Arrival, Builder, DeadEnd
from dryas.compiler.lowering.memory import move_bytes
from dryas.compiler.registry import Intrinsic, intrinsic
from dryas.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    SCALARS,
    UNKNOWN,
    Pointer,
    Type,
    Value,
    is_static,
    pointer_to,
    static,
    struct,
)

_FLOATS = {"f4": "float", "f8": "double"}


def instruction(result: type, *templates: str) -> Any:
    """A function that is some LLVM. `{0}` is its first argument, and `{_}` the line before."""

    def lower(b: Builder, *arguments: Value) -> Value:
        last = ""
        for template in templates:
            last = b.code.emit(template.format(*(each.operand for each in arguments), _=last))
        return Value(SCALARS[result], (last,))

    return Intrinsic(lower)


def external(declaration: str, *, is_pure: bool = True) -> Any:
    """A function of C or of LLVM, such as `double sin(double)`. Its `i32` is an int here.

    LLVM is not told what a C function means, since it would put other arithmetic in its place.
    """
    head, _, listed = declaration.removesuffix(")").partition("(")
    (result, name), parameters = head.split(), listed.split(", ") if listed else []
    effects = "memory(argmem: read)" if "ptr" in parameters else "memory(none)"
    attributes = (
        "" if name.startswith("llvm.") else f"nobuiltin nounwind willreturn {effects * is_pure}"
    )

    def lower(b: Builder, *arguments: Value) -> Value:
        b.module.declare(name, f"declare {result} @{name}({listed}) {attributes}")
        b.code.writes |= not is_pure
        passed = []
        for llvm, each in zip(parameters, arguments, strict=True):
            is_narrow = llvm == "i32"
            passed.append(
                f"{llvm} "
                + (b.code.emit(f"trunc {each.typed()[0]} to i32") if is_narrow else each.operand)
            )
        call = f"call {result} @{name}({', '.join(passed)})"
        if result == "void":
            b.code.do(call)
            return static(None)
        if result == "i32":
            return b.emit(INT, f"sext i32 {b.code.emit(call)} to i64")
        return b.emit({"i64": INT, "double": FLOAT, "i1": BOOL}.get(result, pointer_to("u1")), call)

    return Intrinsic(lower)


def folded(function: Callable[..., Any]) -> Any:
    """It runs as Python while the compiler does, on constants; and its result is a constant.

    It may return a function that it has written. If it raises, the call is left to Python, and the
    message of a NotImplementedError says why.
    """

    def lower(b: Builder, *arguments: Value) -> Value:
        values = tuple(b.known(each, may_pin=True) for each in arguments)
        if any(each is UNKNOWN for each in values):
            b.unsupported("an argument must be constant or captured")
        try:
            return b.constant(fold(b, function, values))
        except DeadEnd:
            raise
        except Exception as error:
            b.unsupported(str(error))

    return Intrinsic(lower)


def fold(b: Builder, function: Callable[..., Any], values: tuple[Any, ...]) -> Any:
    """The same object in every pass."""
    key, kept = (function, values, repr(values)), b.compilation.kept
    if any(isinstance(each, slice) for each in values):  # which 3.11 cannot hash
        return function(*values)
    if key not in kept:
        kept[key] = function(*values)
    return kept[key]


@intrinsic()
def _give_up(b: Builder, reason: Value) -> NoReturn:
    b.give_up(b.known(reason))


@intrinsic()
def _unsupported(b: Builder, reason: Value) -> NoReturn:
    b.unsupported(b.known(reason))


# Both leave the record to Python. The first is for rare values, and the second for whole types.
give_up = cast(Callable[[str], NoReturn], _give_up)
unsupported = cast(Callable[[str], NoReturn], _unsupported)


@intrinsic()
def bare_error(b: Builder, cls: Value) -> Value:
    """An exception whose class would insist on arguments."""
    return struct(b.known(cls), ())


@intrinsic(splits=False)
def is_known(b: Builder, value: Value) -> Value:
    """Whether it is a constant in the code."""
    return b.constant(b.known(value) is not UNKNOWN)


@intrinsic(splits=False)
def select(b: Builder, test: Value, then: Value, otherwise: Value) -> Value:
    """`then if test else otherwise`, with no branch to mispredict."""
    if (known := b.known(test)) is not UNKNOWN:
        return then if known else otherwise
    kind = b.inference.join(then.type, otherwise.type)
    pairs = zip(b.coerce(then, kind).typed(), b.coerce(otherwise, kind).typed(), strict=True)
    chosen = (f"select i1 {test.operand}, {x}, {y}, !unpredictable !{{}}" for x, y in pairs)
    return Value(kind, tuple(map(b.code.emit, chosen)))


@intrinsic(splits=False)
def each(b: Builder, function: Value, *tuples: Value) -> Value:
    """`tuple(map(function, *tuples))`, unrolled so that each item keeps its own type."""
    rows = zip(*(one.items for one in tuples), strict=True)
    return struct(tuple, [b.call(function, *row) for row in rows])


@intrinsic(splits=False)
def accumulated(b: Builder, function: Value, total: Value, *tuples: Value) -> Value:
    """`total = function(total, *items)` for the items at each position, unrolled."""
    for row in zip(*(one.items for one in tuples), strict=True):
        total = b.call(function, total, *row)
    return total


@intrinsic(splits=False)
def first(b: Builder, function: Value, *tuples: Value) -> Value:
    """The first `function(*items)` that is not None, unrolled. It stops at the shortest tuple."""
    found: list[Arrival] = []

    def leave_unless_none(result: Value) -> Value:
        if is_static(result, None):
            return result
        found.append(Arrival(b.code.block, [result]))
        raise DeadEnd

    with suppress(DeadEnd):
        for row in zip(*(one.items for one in tuples), strict=False):
            b.split(b.call(function, *row), leave_unless_none)
        found.append(Arrival(b.code.block, [static(None)]))
    return b.merge(found)[0]


@intrinsic()
def pointer(b: Builder, dtype: Value, address: Value) -> Value:
    """Another pointer, or an int, as a pointer to numbers of this type."""
    kind = pointer_to(b.known(dtype))
    if address.type is INT:
        return b.emit(kind, f"inttoptr i64 {address.operand} to ptr")
    return Value(kind, address.parts)


@intrinsic()
def scratch(b: Builder, dtype: Value, count: Value) -> Value:
    """A pointer to a few numbers on the stack. They last only until this line is reached again."""
    name, size = b.code.new_name(), b.known(count) * int(b.known(dtype)[1:])
    b.code.do_first(f"{name} = alloca [{size} x i8], align 8")
    return Value(pointer_to(b.known(dtype)), (name,))


@intrinsic()
def address(b: Builder, value: Value) -> Value:
    """Of a pointer, as an int. That does not keep a loop from taking its memory back."""
    return b.emit(INT, f"ptrtoint ptr {value.operand} to i64")


@intrinsic()
def copy_bytes(b: Builder, to: Value, source: Value, size: Value) -> Value:
    """Between pointers. The two spans may overlap."""
    move_bytes(b, to.operand, source.operand, size.operand, f", {b.module.region(Pointer)}")
    return static(None)


set_bytes = external("ptr memset(ptr, i32, i64)", is_pure=False)


def advanced(b: Builder, start: Value, count: Value) -> Value:
    """`pointer + count`."""
    element = f"[{_dtype(start.type)[1:]} x i8]"
    return b.emit(start.type, f"getelementptr {element}, ptr {start.operand}, i64 {count.operand}")


def load_number(b: Builder, start: Value, index: Value) -> Value:
    """`pointer[index]`, as a bool, an int or a float."""
    dtype, llvm = _dtype(start.type), _llvm(start.type)
    at = advanced(b, start, index).operand
    raw = b.code.emit(f"load {llvm}, ptr {at}, align 1, {b.module.region(Pointer)}")
    if dtype == "b1":
        return b.emit(BOOL, f"icmp ne i8 {raw}, 0")
    kind = FLOAT if dtype[0] == "f" else INT
    widen = {"f": "fpext", "i": "sext", "u": "zext"}[dtype[0]]
    return (
        Value(kind, (raw,))
        if dtype[1] == "8"
        else b.emit(kind, f"{widen} {llvm} {raw} to {kind.layout[0]}")
    )


def store_number(b: Builder, start: Value, index: Value, number: Value) -> None:
    """`pointer[index] = number`, which must be a float just if the pointer is to floats."""
    llvm, (typed,) = _llvm(start.type), number.typed()
    if number.type.layout != (llvm,):
        narrow = "zext" if number.type is BOOL else "fptrunc" if number.type is FLOAT else "trunc"
        typed = f"{llvm} {b.code.emit(f'{narrow} {typed} to {llvm}')}"
    at = advanced(b, start, index).operand
    b.code.write(f"store {typed}, ptr {at}, align 1, {b.module.region(Pointer)}")


def _dtype(kind: Type) -> str:
    assert isinstance(kind, Pointer)
    return kind.dtype


def _llvm(kind: Type) -> str:
    return _FLOATS.get(_dtype(kind)) or f"i{8 * int(_dtype(kind)[1:])}"
