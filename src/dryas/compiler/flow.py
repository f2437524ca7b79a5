"""How control and values flow among a function's blocks."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from types import CodeType
from typing import NamedTuple

from dryas.compiler import bytecode, ir

_GROWING = (operator.mul, operator.lshift, operator.pow)
_CARRYING = (operator.add, operator.sub, operator.xor, operator.or_)
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


@lru_cache(maxsize=4096)
def flow_of(code: CodeType) -> Flow:
    return Flow(bytecode.read(code))


class Loop(NamedTuple):
    blocks: frozenset[int]
    assigned: frozenset[str]


class Flow:
    """A generator leaves at each `yield`, and is entered again at one of its `resumptions`."""

    def __init__(self, function: ir.Function) -> None:
        self.function, self.blocks = function, function.blocks
        yields = (each.end for each in self.blocks.values() if isinstance(each.end, ir.Yield))
        self.resumptions = sorted({self.threaded(each.then).target for each in yields})
        self.successors = {
            at: sorted({edge.target for edge in (*self._onward(block), *block.handlers)})
            for at, block in self.blocks.items()
        }

    def threaded(self, edge: ir.Edge) -> ir.Edge:
        """Past the blocks that do nothing, so that a generator has as few states as it can."""
        for _ in self.blocks:  # `while True: pass` leads nowhere
            block = self.blocks[edge.target]
            if block.statements or not isinstance(block.end, ir.Jump):
                break
            target, moves = block.end.then
            later = {to: edge.moves.get(of, of) for to, of in moves.items()}  # type: ignore[arg-type]
            edge = ir.Edge(target, edge.moves | later)
        return edge

    @cached_property
    def order(self) -> dict[int, int]:
        """Each block's place. It comes after all that lead to it, except by way of a loop."""
        finished: list[int] = []
        seen: set[int] = set()
        path = [(-1, [0, *self.resumptions])]
        while path:
            untried = path[-1][1]
            if not untried:
                finished.append(path.pop()[0])
            elif (successor := untried.pop()) not in seen:
                seen.add(successor)
                path.append((successor, list(self.successors[successor])))
        return {at: place for place, at in enumerate(reversed(finished[:-1]))}

    @cached_property
    def loops(self) -> dict[int, Loop | None]:
        """By the block that each leads back to.

        A generator may be resumed in the middle of a loop. Then any variable may change, which is
        None here, at any block where paths meet.
        """
        before: dict[int, list[int]] = {at: [] for at in self.order}
        for at in self.order:
            for successor in self.successors[at]:
                before[successor].append(at)
        loops: dict[int, Loop | None] = {}
        for header, place in self.order.items():
            if latches := [at for at in before[header] if self.order[at] >= place]:
                body = reached(latches, before.__getitem__, {header})
                if (body - {header}) & {0, *self.resumptions}:
                    meetings = (
                        at for at in before if len(before[at]) + (at in self.resumptions) > 1
                    )
                    return dict.fromkeys(meetings)
                assigned = frozenset[str]().union(*(_assigned(self.blocks[at]) for at in body))
                loops[header] = Loop(frozenset(body), assigned)
        return loops

    @cached_property
    def live(self) -> dict[int, list[str]]:
        """For each block, the variables whose values at its start may yet be used."""
        live: dict[int, set[str]] = {at: set() for at in self.blocks}

        def over(edge: ir.Edge | None) -> set[str]:
            if edge is None:
                return set()
            sources = (edge.moves.get(name, name) for name in live[edge.target])
            return _names(sources) - {ir.EXCEPTION}

        has_grown = True
        while has_grown:
            has_grown = False
            for at, block in reversed(self.blocks.items()):
                names = over(block.handler).union(*map(over, block.edges))
                if isinstance(block.end, ir.Next):
                    names.discard(block.end.item)
                if not isinstance(block.end, ir.Unreadable):
                    names |= _names(block.end[:1])
                for statement in reversed(block.statements):
                    names.discard(statement.target)
                    names |= _names(statement.arguments) | over(statement.handler)
                has_grown |= names != live[at]
                live[at] = names
        return {at: sorted(names) for at, names in live.items()}

    @cached_property
    def recovering(self) -> set[int]:
        """The handlers that may do more than tidy up and raise again."""

        def recovers(handler: int) -> bool:
            ends = (self.blocks[at].end for at in reached([handler], self.successors.__getitem__))
            return any(isinstance(end, ir.Return | ir.Yield | ir.Unreadable) for end in ends)

        handlers = {edge.target for block in self.blocks.values() for edge in block.handlers}
        return set(filter(recovers, handlers))

    @cached_property
    def reduced(self) -> set[ir.Assign]:
        """The steps of each `(x * a + c) % m` or `& mask`, whose values nothing else sees."""
        return {each for block in self.blocks.values() for each in _reduced(block)}

    @cached_property
    def compared(self) -> set[ir.Assign]:
        """Each call `f(x)` whose value is only the left side of `<` or the like."""
        return {each for block in self.blocks.values() for each in _compared(block)}

    @cached_property
    def spellings(self) -> dict[ir.Operand, str]:
        """Of the temporaries that hold a dotted name, such as `np.linalg.norm`."""
        spellings: dict[ir.Operand, str] = {name: name for name in self.function.code.co_varnames}
        for each in self.function.statements():
            words = [getattr(one, "value", one) for one in each.arguments]
            if each.function in (ir.Op.GLOBAL, ir.Op.CELL_VALUE):
                spellings[each.target] = str(words[0])
            elif each.function in (getattr, ir.Op.METHOD):
                spellings[each.target] = f"{spellings.get(each.arguments[0], '')}.{words[1]}"
        return spellings

    @staticmethod
    def _onward(block: ir.Block) -> list[ir.Edge]:
        return [] if isinstance(block.end, ir.Yield) else block.edges


def reached(
    starts: Iterable[int], neighbours: Callable[[int], Iterable[int]], known: Iterable[int] = ()
) -> set[int]:
    """The search does not go on from those that are `known`."""
    found, pending = set(known), list(starts)
    while pending:
        if (at := pending.pop()) not in found:
            found.add(at)
            pending += neighbours(at)
    return found


def _names(operands: Iterable[object]) -> set[str]:
    return {each for each in operands if isinstance(each, str)}


def _used_once(block: ir.Block) -> set[object]:
    """Of its temporaries."""
    uses = Counter[object](each for one in block.statements for each in one.arguments)
    uses.update(each for edge in (*block.edges, *block.handlers) for each in edge.moves.values())
    uses.update(_names(block.end[:1]))
    return {name for name in _names(uses) if name[0] == "%" and uses[name] == 1}


def _compared(block: ir.Block) -> list[ir.Assign]:
    sides = {each.arguments[0] for each in block.statements if each.function in _ORDERINGS}
    private = sides and sides & _used_once(block)
    return [
        each
        for each in block.statements
        if each.target in private and each.function is operator.call
        if len(each.arguments) == 2 and not each.keywords
    ]


def _reduced(block: ir.Block) -> list[ir.Assign]:
    chains: dict[object, list[ir.Assign]] = {}  # by the temporary that each ends in
    found, private = [], _used_once(block)
    for statement in block.statements:
        function = statement.function
        operands = statement.arguments[: 1 if function is operator.mod else None]
        steps = [step for each in operands for step in chains.get(each, ())]
        if steps and function in (operator.mod, operator.and_):
            found += [*steps, statement]
        elif statement.target in private:
            if function in _GROWING:
                chains[statement.target] = [statement]
            elif steps and function in _CARRYING:
                chains[statement.target] = [*steps, statement]
    return found


def _assigned(block: ir.Block) -> set[str]:
    moved = {name for edge in (*block.edges, *block.handlers) for name in edge.moves}
    return moved | {each.target for each in block.statements}
