"""How many items an iterator has, as far as its type tells: it may go through a tuple in registers.

A library class names in `__follows__` the fields that it takes one item from for each of its own,
or in `__counts__` the one that has its items.
"""

from __future__ import annotations

from types import CodeType
from typing import NamedTuple

from dryas.compiler import ir
from dryas.compiler.flow import flow_of, reached
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.registry import intrinsic
from dryas.compiler.types import NEVER, Object, Struct, Type, Value

_DEEPEST = 6
_LONGEST = 16  # items, for which code is repeated


class Length(NamedTuple):
    most: int
    is_exact: bool  # unless some have been taken already


def length_of(kind: Type, depth: int = _DEEPEST) -> Length | None:
    """None unless it is short."""
    if isinstance(kind, Struct) and (name := getattr(kind.cls, "__counts__", None)):
        items = kind.items[kind.names.index(name)]
        is_short = isinstance(items, Struct) and len(items.items) <= _LONGEST
        return Length(len(items.items), True) if isinstance(items, Struct) and is_short else None
    if not isinstance(kind, Object) or not depth:
        return None
    sources, keeps_all = _sources(kind.root)
    lengths = [length_of(each, depth - 1) for each in sources]
    if not (known := [each for each in lengths if each]):
        return None
    is_exact = keeps_all and all(each and each.is_exact for each in lengths)
    return Length(min(each.most for each in known), is_exact)


@intrinsic()
def likely_length(b: Builder, items: Value) -> Value:
    """None if it cannot be told. The caller must check it."""
    length = length_of(items.type)
    return b.constant(length.most if length and length.is_exact else None)


def _sources(iterator: Object) -> tuple[list[Type], bool]:
    """And whether it gives an item for each of theirs."""
    match iterator.key:
        case (_, _, (CodeType(co_name="<genexpr>") as code, _)):
            return _of_a_generator(iterator, code)
    fields = (iterator.fields.get(name, NEVER) for name in getattr(iterator.cls, "__follows__", ()))
    several = (e.items if isinstance(e, Struct) and e.cls is tuple else [e] for e in fields)
    return [one for each in several for one in each], True


def _of_a_generator(generator: Object, code: CodeType) -> tuple[list[Type], bool]:
    flow = flow_of(code)
    turns = [block.end for block in flow.blocks.values() if isinstance(block.end, ir.Next)]
    if len(turns) != 1:
        return [], False
    yields = [at for at, block in flow.blocks.items() if isinstance(block.end, ir.Yield)]
    on_the_way = reached([turns[0].then.target], flow.successors.__getitem__, yields)
    keeps_all = all(flow.blocks[at].end is not turns[0] for at in on_the_way)
    first, names = flow.resumptions[0], (code.co_varnames[0], turns[0].iterator)
    return [generator.fields[first, e] for e in names if (first, e) in generator.fields], keeps_all
