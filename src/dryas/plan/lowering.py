"""Turns a plan into stages. Narrow operators fuse; an exchange, a cache or a fork ends a stage."""

from collections import Counter, deque
from typing import Protocol

from dryas.operators.sinks import Store
from dryas.operators.step import Sink
from dryas.plan.chain import Chain
from dryas.plan.nodes import Cache, FormerInput, Node, Shuffle, Source, Ticket, Transform
from dryas.runtime.job import (
    Broadcast,
    Edge,
    Exchange,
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


def lower(root: Node, sink: Sink, caches: Caches) -> Stage:
    """The stage that drains `root` into `sink`. Caches on the way are filled, oldest first."""
    inputs: dict[Node, tuple[Node, ...]] = {}

    def note_inputs(node: Node) -> tuple[Node, ...]:
        return inputs.setdefault(node, _inputs(node, caches))

    pending = deque(in_dependency_order(root, note_inputs))
    readers = Counter(each for nodes in inputs.values() for each in nodes)
    chains: dict[Node, Chain] = {}

    def read(node: Node) -> Chain:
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


def _extend(node: Node, inputs: list[Chain], caches: Caches) -> Chain:
    match node:
        case Source():
            return Chain.of(node)
        case Transform():
            sides = zip(node.sides, inputs[1:], strict=True)
            return inputs[0].then(node.step, [_side(*side, caches) for side in sides])
        case Shuffle():
            producer = inputs[0].end(node.split, splits=node.partitions)
            return Chain("exchange", node.partitions, (Exchange(producer),), inputs[0].example)
        case Cache() if node.ticket is not None:
            if inputs:
                node.example = inputs[0].example
            kept = caches.find(node.ticket) or caches.fill(node, inputs[0].end(Store()))
            return Chain("cached", node.partitions, (Narrow(kept),), node.example)
    return inputs[0]


def _side(node: Node, chain: Chain, caches: Caches) -> Edge:
    """A cached side query stays whole where it was sent, so a loop sends it once."""
    if isinstance(node, Cache) and node.ticket is not None:
        ticket = node.ticket.gathered
        return Broadcast(caches.find(ticket) or caches.keep(ticket, chain.gathered()))
    return Broadcast(chain.gathered())
