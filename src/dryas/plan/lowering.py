"""Turns a plan into stages. Narrow operators fuse; an exchange, a cache or a fork ends a stage."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from dryas.operators.batches import Batch
from dryas.operators.sinks import Gather, Store
from dryas.operators.step import Gil, Sink, Step
from dryas.plan.nodes import Cache, FormerInput, Node, Shuffle, Source, Ticket, Transform
from dryas.plan.pipeline import Pipeline
from dryas.runtime.job import (
    Broadcast,
    Edge,
    Exchange,
    Given,
    Handle,
    Narrow,
    Stage,
    in_dependency_order,
)

_LONGEST_FUSION = 64  # steps nest as generators, and Python limits their depth


class Caches(Protocol):
    def find(self, ticket: Ticket | None) -> Handle | None: ...

    def keep(self, ticket: Ticket, stage: Stage) -> Handle | Stage: ...

    def fill(self, cache: Cache, stage: Stage) -> Handle | Stage: ...


class _Chain(NamedTuple):
    """A stage that is still open at its end."""

    origin: str
    partitions: int
    edges: tuple[Edge, ...]
    read: Callable[[Any], Iterable[Batch]] = iter  # a block is a list of batches already
    gil: Gil = Gil.UNAFFECTED
    steps: tuple[tuple[Step, int], ...] = ()

    def then(self, step: Step, sides: list[Edge]) -> "_Chain":
        gil = self.gil if self.gil is Gil.HELD or step.gil is Gil.UNAFFECTED else step.gil
        steps = (*self.steps, (step, len(sides)))
        return _Chain(self.origin, self.partitions, (*self.edges, *sides), self.read, gil, steps)

    def end(self, sink: Sink, *, splits: int = 0) -> Stage:
        # After a function that releases the GIL, a fold is taken to have few records to see.
        releases_gil = self.gil is Gil.RELEASED or (
            self.gil is Gil.UNAFFECTED and not sink.calls_users_code
        )
        name = " → ".join([self.origin, *(step.label for step, _ in self.steps), sink.label])
        function = Pipeline(self.read, self.steps, sink)
        return Stage(name, self.partitions, function, self.edges, releases_gil, splits)

    def stored(self) -> "_Chain":
        return _Chain("stored", self.partitions, (Narrow(self.end(Store())),))

    def gathered(self) -> Stage:
        everything = Narrow(self.end(Store()), reads=[range(self.partitions)])
        return _Chain("side query", 1, (everything,)).end(Gather())


def lower(root: Node, sink: Sink, caches: Caches) -> Stage:
    """The stage that drains `root` into `sink`. Caches on the way are filled, oldest first."""
    inputs: dict[Node, tuple[Node, ...]] = {}

    def note_inputs(node: Node) -> tuple[Node, ...]:
        return inputs.setdefault(node, _inputs(node, caches))

    pending = deque(in_dependency_order(root, note_inputs))
    readers = Counter(each for nodes in inputs.values() for each in nodes)
    chains: dict[Node, _Chain] = {}

    def read(node: Node) -> _Chain:
        readers[node] -= 1
        if readers[node]:
            return chains[node]
        del readers[node]  # forget what is done with, so that a filled cache's inputs can go
        return chains.pop(node)

    while pending:
        node = pending.popleft()
        chain = _extend(node, [read(each) for each in inputs.pop(node)], caches)
        shared = readers[node] > 1 and bool(chain.steps)
        chains[node] = chain.stored() if shared or len(chain.steps) >= _LONGEST_FUSION else chain
    return chains[root].end(sink)


def _inputs(node: Node, caches: Caches) -> tuple[Node, ...]:
    match node:
        case Source():
            return ()
        case Transform():
            return (node.parent, *node.sides)
        case Cache() if caches.find(node.ticket) is not None:
            return ()
        case FormerInput():
            return (node.cache() or node.parent,)
    return (node.parent,)


def _extend(node: Node, inputs: list[_Chain], caches: Caches) -> _Chain:
    match node:
        case Source():
            edges = (Narrow(Given(node.parts)),)
            return _Chain(node.label, node.partitions, edges, node.read or _alone, node.gil)
        case Transform():
            sides = zip(node.sides, inputs[1:], strict=True)
            return inputs[0].then(node.step, [_side(*side, caches) for side in sides])
        case Shuffle():
            producer = inputs[0].end(node.split, splits=node.partitions)
            return _Chain("exchange", node.partitions, (Exchange(producer),))
        case Cache() if node.ticket is not None:
            kept = caches.find(node.ticket) or caches.fill(node, inputs[0].end(Store()))
            return _Chain("cached", node.partitions, (Narrow(kept),))
    return inputs[0]


def _side(node: Node, chain: _Chain, caches: Caches) -> Edge:
    """A cached side query stays whole where it was sent, so a loop sends it once."""
    if isinstance(node, Cache) and node.ticket is not None:
        ticket = node.ticket.gathered
        return Broadcast(caches.find(ticket) or caches.keep(ticket, chain.gathered()))
    return Broadcast(chain.gathered())


def _alone(batch: Batch) -> list[Batch]:
    return [batch]
