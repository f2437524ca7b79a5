"""One pass over a function: the code so far, and the means to branch, merge, raise and trap."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import chain, count
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, NoneType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from dryas.compiler.ir import Constant, NotCompiledError
from dryas.compiler.lowering.assembly import RARELY, Block, Module, Routine, float_literal, float_of
from dryas.compiler.lowering.garbage import Effects
from dryas.compiler.lowering.inference import Inference
from dryas.compiler.lowering.traps import NEVER_SET, Obstacle, Place, Traps
from dryas.compiler.registry import IMPLEMENTATIONS, Intrinsic
from dryas.compiler.state import State
from dryas.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    UNKNOWN,
    Object,
    Static,
    Struct,
    Type,
    Union,
    Value,
)

if TYPE_CHECKING:
    from dryas.compiler.captures import Captures
    from dryas.compiler.lowering.frames import Frame

_MOST_STATEMENTS = 60_000  # of one pass, with all that is inlined
_STATIC = {NoneType, FunctionType, BuiltinFunctionType, Intrinsic, ModuleType, type}


class DeadEnd(Exception):  # noqa: N818
    """The code that was being lowered never goes on: it has trapped or raised."""


class Reshaped(Exception):  # noqa: N818
    """Something that was taken to be immutable is changed: lowering starts afresh."""


class Arrival(NamedTuple):
    """One of the ways to a place where paths meet. Its block is still open."""

    block: Block
    values: Sequence[Value]


class Compilation:
    """What the passes over one function share."""

    def __init__(self, captures: Captures, findings: set[Any]) -> None:
        self.captures = captures
        # The shapes of dicts and dataclasses, and the displays, that the code changes; and what the
        # library has declared. These outlast a fresh start.
        self.findings = findings
        self.inference, self.module, self.traps = Inference(), Module(), Traps()
        self.slots: dict[Hashable, int] = {}  # where values are in the program's state
        self.state_size = len(State)
        self.routine_names = map("@routine{}".format, count())
        self.constants: dict[Constant, Value] = {}  # the plain ones of the IR
        # Some allocations, and the types of the values that outlive them.
        self.lifetimes: list[tuple[list[Any], list[Type]]] = []
        self.literals: dict[Hashable, Type] = {}  # the displays that every record shares
        self.lasting: list[Type] = []  # of the objects to which the program's state points
        self.routines: dict[Hashable, Any] = {}  # outlined, and good for later passes too
        self.kept: dict[Any, Any] = {}  # results that no later pass could change

    def slot(self, key: Hashable, size: int) -> int:
        """The place of some words in the program's state."""
        if (key, size) not in self.slots:
            self.slots[key, size] = self.state_size
            self.state_size += size
        return self.slots[key, size]


class Scope:
    """A routine, and what becomes of the traps and exceptions that leave its outermost frame."""

    def __init__(self, *, may_raise: bool = False) -> None:
        self.code = Routine()
        self.frame: Frame | None = None
        self.traps: dict[str, Block] = {}  # by code
        self.may_raise = may_raise
        self.raised: list[Arrival] = []
        self.callees: dict[str, Any] = {}
        self.effects = Effects()
        self.has_tank = False  # of fuel

    def gather_traps(self) -> str:
        """Goes on in one block to which they all lead. It gives the code."""
        code, meeting = self.code, self.code.new_block()
        for code.block in self.traps.values():
            code.jump(meeting)
        code.block = meeting
        return code.phi("i64", list(self.traps), list(self.traps.values()))


class Builder:
    def __init__(self, compilation: Compilation) -> None:
        self.compilation = compilation
        self.inference, self.module = compilation.inference, compilation.module
        self.scope, self.opening = Scope(), Scope()  # the latter brings in the captured values
        self.opened: Block | None = None  # where the last of those ends, while another is under way
        self.site = -1  # stands for the chain of calls and arms that leads here
        self.owner = -1  # the site of the routine whose own passes these are
        self.origin = "local"  # of the objects that are made now
        self.active: list[tuple[Hashable, int, Any]] = []  # calls: key, site, and routine if any
        self.memo: dict[Hashable, Any] = {}
        self.made: list[Any] = []  # allocations, in order
        self.dependencies = 0  # counts the uses of what a later pass might change
        self.implied: dict[tuple[Routine, str], tuple[str, set[Hashable], set[Hashable]]] = {}
        # For the tag of such as `type(x)`: the tag of `x`, and which member each of its own gives.
        self.derived: dict[tuple[Routine, str], tuple[str, dict[Hashable, Hashable]]] = {}
        self.unsupported_so_far: list[Obstacle] = []
        self.obstacles: list[Obstacle] = []  # at statements that no record gets past
        self.lines: set[tuple[CodeType, int]] = set()  # of the user's, that a record might reach
        self.refusal: Obstacle | None = None
        self.catches_everything = False
        self.call_attributes = ""
        self.only_if = ""  # a test, if this code runs even where Python's would not
        self.streams: list[int] = []  # of the output, as slots
        self.routines: dict[Hashable, Any] = {}  # outlined, and good for this pass alone
        self.visits: dict[Hashable, int] = {}  # to each site
        self.statements = 0

    @property
    def code(self) -> Routine:
        return self.scope.code

    @property
    def in_library(self) -> bool:
        return self.scope.frame is None or self.scope.frame.is_library

    def emit(self, kind: Type, expression: str) -> Value:
        return Value(kind, (self.scope.code.emit(expression),))

    def apply(self, function: Any, *arguments: Value, keywords: tuple[str, ...] = ()) -> Value:
        """Lowers a call of any function.

        `calls` and `displays` import this module, so it finds their parts by way of the registry.
        """
        result: Value = IMPLEMENTATIONS[Static](self, function, arguments, keywords)
        return result

    def call(self, callee: Value, *arguments: Value, keywords: tuple[str, ...] = ()) -> Value:
        result: Value = IMPLEMENTATIONS[Value](self, callee, arguments, keywords)
        return result

    def constant(self, value: Any) -> Value:
        if (cls := type(value)) in _STATIC:
            return Value(Static(value))
        if cls is bool:
            return Value(BOOL, ("true" if value else "false",))
        if cls is int and -(2**63) <= value < 2**63:
            return Value(INT, (str(value),))
        if cls is float:
            return Value(FLOAT, (float_literal(value),))
        made: Value = IMPLEMENTATIONS[Constant](self, value)
        return made

    def known(self, value: Value, *, may_pin: bool = False) -> Any:
        """Its value, or UNKNOWN. A captured string is known once pinned, as a part of the code."""
        kind = value.type
        if isinstance(kind, Static):
            return kind.value
        if isinstance(kind, Struct):
            if isinstance(kind.note, int):
                return self.compilation.captures.pin(kind.note) if may_pin else UNKNOWN
            if kind.cls not in (tuple, slice):
                return kind.note
            items = [self.known(each, may_pin=may_pin) for each in value.items]
            if any(each is UNKNOWN for each in items):
                return UNKNOWN
            return tuple(items) if kind.cls is tuple else slice(*items)
        if kind not in (BOOL, INT, FLOAT) or value.operand[0] in "%u":
            return UNKNOWN
        literal = value.operand
        return literal == "true" if kind is BOOL else (int if kind is INT else float_of)(literal)

    def subsite(self, key: Hashable) -> int:
        key = self.site, self.scope.frame and self.scope.frame.statement, key
        self.visits[key] = visit = self.visits.get(key, 0) + 1
        return self.inference.number((key, visit))

    def count_statements(self, number: int) -> None:
        self.statements += number
        if self.statements > _MOST_STATEMENTS:
            raise NotCompiledError("it is too long")

    @contextmanager
    def changed(self, **attributes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(before)

    def tag(self, member: Type) -> str:
        return str(self.inference.number(member.key))

    def coerce(self, value: Value, target: Type) -> Value:
        """To a type that is at least as wide."""
        kind = value.type
        if kind is target:
            return value
        if isinstance(target, (Object, Static)) or not target.layout:
            return Value(target, value.parts)
        if isinstance(target, Union):
            return self._into_union(value, target)
        if isinstance(kind, Struct) and isinstance(target, Struct):
            if kind.cls is not target.cls:
                return Value(target, self.apply(kind.cls.widened, value).parts)  # type: ignore[attr-defined]
            items = map(self.coerce, value.items, target.items)
            return Value(target, tuple(chain.from_iterable(each.parts for each in items)))
        return Value(target, value.parts)

    def _into_union(self, value: Value, target: Union) -> Value:
        is_union = isinstance(value.type, Union)
        held = {each.type.key: each for each in (value.items if is_union else [value])}
        if is_union and any(
            each.key in held and held[each.key].type.layout != each.layout
            for each in target.members
        ):  # a conversion must not run on a member that is not there
            return self.split(value, lambda member: self._into_union(member, target))
        parts = [value.operand if is_union else self.tag(value.type)]
        for each in target.members:
            absent = ["undef"] * len(each.layout)
            parts += self.coerce(held[each.key], each).parts if each.key in held else absent
        return Value(target, tuple(parts))

    def merge(self, arrivals: Sequence[Arrival]) -> Sequence[Value]:
        """Goes on in a block where all of these meet."""
        code = self.code
        if len(arrivals) <= 1:
            if not arrivals:
                raise DeadEnd
            code.block = arrivals[0].block
            return arrivals[0].values
        columns = list(zip(*(each.values for each in arrivals), strict=True))
        types = [reduce(self.inference.join, [each.type for each in own]) for own in columns]
        meeting, rows, blocks = code.new_block(), [], []
        for code.block, values in arrivals:
            rows.append(list(map(self.coerce, values, types)))
            blocks.append(code.block)
            code.jump(meeting)
        code.block = meeting
        merged = []
        for kind, own in zip(types, zip(*rows, strict=True), strict=True):
            if own.count(own[0]) == len(own):
                merged.append(own[0])
                continue
            by_part = zip(kind.layout, zip(*(each.parts for each in own), strict=True), strict=True)
            merged.append(Value(kind, tuple(code.phi(*each, blocks) for each in by_part)))
        return merged

    def split(self, value: Value, lower: Callable[[Value], Value]) -> Value:
        """Lowers something once for each type that the value may have."""
        if not isinstance(value.type, Union):
            return lower(value)
        if not (members := value.items):
            self.give_up(NEVER_SET)
        code, outer, arrivals = self.code, self.site, {}
        blocks = [code.new_block() for _ in members]
        cases = (
            f"i64 {self.tag(m.type)}, label {b.label}" for m, b in zip(members, blocks, strict=True)
        )
        code.do(
            f"switch i64 {value.operand}, label {blocks[0].label} [{' '.join(list(cases)[1:])}]"
        )
        for member, code.block in zip(members, blocks, strict=True):
            self.site = self.subsite(member.type.key)
            with suppress(DeadEnd):
                result = lower(member)
                arrivals[member.type.key] = Arrival(code.block, [result])
            self.site = outer
        (merged,) = self.merge(list(arrivals.values()))
        if merged.type is BOOL and all(each.values[0] != merged for each in arrivals.values()):
            outcomes = {key: each.values[0].operand for key, each in arrivals.items()}
            if_true, if_false = (
                {key for key in outcomes if outcomes[key] != other} for other in ("false", "true")
            )
            self.implied[code, merged.operand] = value.operand, if_true, if_false
        elif isinstance(merged.type, Union):
            types = {key: each.values[0].type for key, each in arrivals.items()}
            if all(isinstance(each, Static) for each in types.values()):
                gives = {key: each.key for key, each in types.items()}
                self.derived[code, merged.operand] = value.operand, gives
        return merged

    def split_among(
        self, values: Sequence[Value], at: int, lower: Callable[[list[Value]], Value]
    ) -> Value:
        """The same, for one of several."""
        return self.split(values[at], lambda one: lower([*values[:at], one, *values[at + 1 :]]))

    def narrowed(self, value: Value, keys: set[Hashable]) -> Value:
        """A union that is known to be one of the members with these keys."""
        kept = [each for each in value.items if each.type.key in keys]
        if len(kept) <= 1:
            return kept[0] if kept else value
        parts = chain.from_iterable(each.parts for each in kept)
        return Value(Union(each.type for each in kept), (value.operand, *parts))

    def place(self) -> Place | None:
        frame = self.scope.frame and self.scope.frame.users
        return frame.place() if frame else None

    def obstacle(self, reason: str) -> Obstacle:
        """What goes on inside another's package would mean nothing to the user."""
        frame = self.scope.frame
        return Obstacle(self.place(), "" if frame and frame.is_in_package else reason)

    def trap(self, code: str) -> Block:
        if code not in self.scope.traps:
            self.scope.traps[code] = self.code.new_block()
        return self.scope.traps[code]

    def give_up(self, reason: str) -> NoReturn:
        """Leaves to Python the records that get here."""
        self.code.jump(self._trap_for(reason))
        raise DeadEnd

    def _trap_for(self, reason: str) -> Block:
        return self.trap(str(self.compilation.traps.code(Obstacle(self.place(), reason))))

    def give_up_if(self, test: str, reason: str) -> None:
        code, rare, usual = self.code, self._trap_for(reason), self.code.new_block()
        if self.only_if:
            doubtful = code.new_block()
            doubtful.lines.append(f"br i1 {self.only_if}, label {rare.label}, label {usual.label}")
            rare = doubtful
        code.do(f"br i1 {test}, label {rare.label}, label {usual.label}, {RARELY}")
        code.block = usual

    def unsupported(self, reason: str = "") -> NoReturn:
        """The same, where no value of these types would do."""
        self.unsupported_so_far.append(obstacle := self.obstacle(reason))
        self.give_up(obstacle.reason)

    def unsupported_result(self, reason: str) -> NoReturn:
        """The same, after the user's function has returned, where no line is to blame."""
        self.obstacles.append(Obstacle(None, reason))
        self.unsupported(reason)

    def refuse(self, reason: str) -> None:
        """No record may be compiled, since one that got here would change what others see."""
        self.dependencies += 1
        self.refusal = self.refusal or self.obstacle(reason)

    def may_catch(self, cls: type) -> bool:
        frames = self.scope.frame.chain() if self.scope.frame else ()
        return self.scope.may_raise or any(each.may_catch(cls) for each in frames)

    def throw(self, exception: Value) -> NoReturn:
        """Python's exceptions have a class here, and nothing else."""
        cls = exception.type.cls
        if self.may_catch(cls):
            for frame in self.scope.frame.chain() if self.scope.frame else ():
                if frame.catch(exception):
                    raise DeadEnd
                if frame.generator and issubclass(cls, StopIteration):
                    break
            else:
                self.scope.raised.append(Arrival(self.code.block, [exception]))
                raise DeadEnd
        self.give_up(f"it raises {cls.__name__}")

    def slot(self, key: Hashable, size: int) -> int:
        """For words that other parts of the function may use too."""
        self.dependencies += 1
        return self.compilation.slot(key, size)


def has_member(kind: Type, value: Any) -> bool:
    if isinstance(kind, Union):
        return any(has_member(each, value) for each in kind.members)
    return isinstance(kind, Static) and kind.value is value
