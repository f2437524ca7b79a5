"""Finds the branches whose arms are a few steps of arithmetic, and then meet again.

It is quicker to work out both arms than to guess wrongly between them. LLVM would do that by
itself, but not past a check for overflow.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

from dryas.compiler import ir
from dryas.compiler.flow import Flow

_MOST_STEPS = 4  # in both arms
_CHECKED = {getattr(operator, i + name) for name in ("add", "sub", "mul") for i in ("", "i")}
_BITS = {operator.and_, operator.or_, operator.xor, operator.iand, operator.ior, operator.ixor}
_SHRINKING = {
    getattr(operator, i + name) for name in ("floordiv", "mod", "rshift") for i in ("", "i")
}


class Arm(NamedTuple):
    entry: ir.Edge
    statements: list[ir.Assign]
    exit: ir.Edge | None  # if it has a block of its own


class Choice(NamedTuple):
    arms: tuple[Arm, Arm]
    meeting: int
    inputs: set[str]  # if these variables hold ints, then no arm can raise


def choice_between(flow: Flow, then: ir.Edge, otherwise: ir.Edge) -> Choice | None:
    arms = _arm(flow, then), _arm(flow, otherwise)
    meetings = {(each.exit or each.entry).target for each in arms}
    steps = [
        each
        for arm in arms
        for each in arm.statements
        if each.function not in (ir.Op.MOVE, ir.Op.BOUND)
    ]
    is_checked = any(each.function in _CHECKED for each in steps)
    if len(meetings) > 1 or len(steps) > _MOST_STEPS or not is_checked:
        return None
    return Choice(arms, meetings.pop(), _inputs_of(arms[0]) | _inputs_of(arms[1]))


def _arm(flow: Flow, edge: ir.Edge) -> Arm:
    edge = flow.threaded(edge)
    block = flow.blocks[edge.target]
    is_cheap = all(_is_cheap(each) and each not in flow.reduced for each in block.statements)
    keeps_names = all(name == source for name, source in edge.moves.items())
    if isinstance(block.end, ir.Jump) and is_cheap and keeps_names and _has_one_way_in(flow, edge):
        return Arm(edge, block.statements, flow.threaded(block.end.then))
    return Arm(edge, [], None)


def _has_one_way_in(flow: Flow, edge: ir.Edge) -> bool:
    return sum(edge.target in each for each in flow.successors.values()) == 1


def _is_cheap(statement: ir.Assign) -> bool:
    constants = [each.value for each in statement.arguments if isinstance(each, ir.Constant)]
    if not all(type(each) is int and abs(each) < 2**63 for each in constants):
        return False
    if statement.function in _SHRINKING:
        by = statement.arguments[1]
        return isinstance(by, ir.Constant) and by.value > 0 and by.value.bit_count() == 1
    return statement.function in (*_CHECKED, *_BITS, ir.Op.MOVE, ir.Op.BOUND)


def _inputs_of(arm: Arm) -> set[str]:
    inputs: set[str] = set()
    for statement in reversed(arm.statements):
        inputs.discard(statement.target)
        inputs.update(each for each in statement.arguments if isinstance(each, str))
    return inputs
