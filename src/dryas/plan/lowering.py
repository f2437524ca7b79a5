"""Turns a plan into stages. Narrow operators fuse; an exchange, a cache or a fork ends a stage."""

from collections import Counter, deque
from collections.abc import Callable

from dryas.columns.batches import Batch
from dryas.operators.sinks import Gather, Materialize
from dryas.operators.step import Sink
from dryas.plan.chain import Chain
from dryas.plan.nodes import (
    Cache,
    Compound,
    FormerInput,
    Node,
    Source,
    Ticket,
    Transform,
    inputs_of,
)
from dryas.plan.planner import Planner, held
from dryas.runtime.job import Broadcast, Edge, Narrow, Stage, in_dependency_order

_LONGEST_FUSION = 64  # steps nest as generators, and Python limits their depth


def lower(
    root: Node,
    sink: Sink[Batch, object],
    planner: Planner,
    current: Callable[[Source], Source] = Source.current,
) -> Stage:
    """The stage that drains `root` into `sink`. Caches on the way are filled, oldest first."""
    inputs: dict[Node, tuple[Node, ...]] = {}

    def note_inputs(node: Node) -> tuple[Node, ...]:
        return inputs.setdefault(node, _inputs(node, planner))

    pending = deque(in_dependency_order(root, note_inputs))
    takes_several_jobs = any(isinstance(n, Compound) and n.looks_at_data for n in pending)
    readers = Counter(each for nodes in inputs.values() for each in nodes)
    chains: dict[Node, Chain[Batch]] = {}

    def read(node: Node) -> Chain[Batch]:
        readers[node] -= 1
        if readers[node]:
            return chains[node]
        del readers[node]  # forget what is done with, so that a filled cache's inputs can go
        return chains.pop(node)

    while pending:
        node = pending.popleft()
        planned = current(node) if isinstance(node, Source) else node
        chain = _extend(planned, [read(each) for each in inputs.pop(node)], planner)
        if readers[node] > 1 and (chain.steps or isinstance(node, Compound)):
            chain = held(planner, chain) if takes_several_jobs else chain.stored()
        chains[node] = chain.stored() if len(chain.steps) >= _LONGEST_FUSION else chain
    return chains[root].end(sink)


def _inputs(node: Node, planner: Planner) -> tuple[Node, ...]:
    """A filled cache needs none."""
    if isinstance(node, FormerInput):
        return (node.cache() or node.parent,)
    if isinstance(node, Cache) and planner.find(node.ticket) is not None:
        return ()
    return inputs_of(node)


def _extend(node: Node, inputs: list[Chain[Batch]], planner: Planner) -> Chain[Batch]:
    match node:
        case Source():
            return Chain.of(node, planner.task_memory)
        case Transform():
            sides = zip(node.sides, inputs[1:], strict=True)
            return inputs[0].then(node.step, *(_side(*side, planner) for side in sides))
        case Compound():
            chain: Chain[Batch] = node.build(planner, *inputs)
            return chain
        case Cache() if node.ticket is not None:
            return _cached(node, inputs, planner)
    return inputs[0]


def _cached(cache: Cache, inputs: list[Chain[Batch]], planner: Planner) -> Chain[Batch]:
    assert cache.ticket is not None
    if inputs and not planner.explains:
        if _is_outdated(cache, cache.ticket):
            cache.ticket = Ticket()  # so that no other session goes on with the earlier partitions
        cache.example, cache.placement = inputs[0].example, inputs[0].placement
        cache.partitions, cache.ticket.counts = inputs[0].partitions, None
    like = inputs[0] if inputs else cache
    edge = Narrow(planner.find(cache.ticket) or planner.fill(cache, inputs[0].end(Materialize())))
    memory = planner.task_memory
    return Chain(
        "cached", like.partitions, (edge,), like.example, memory, like.placement, None, cache.ticket
    )


def _is_outdated(cache: Cache, ticket: Ticket) -> bool:
    """Whether its files have changed since it was filled."""
    if ticket.filled_at is None:
        return False
    sources = (n for n in in_dependency_order(cache.parent, inputs_of) if isinstance(n, Source))
    return any(each.input and each.input.changed_at > ticket.filled_at for each in sources)


def _side(node: Node, chain: Chain[Batch], planner: Planner) -> Edge:
    """A cached side query stays whole where it was sent, so a loop sends it once."""
    if isinstance(node, Cache) and node.ticket is not None:
        ticket = node.ticket.gathered
        return Broadcast(planner.find(ticket) or planner.keep(ticket, chain.gathered(Gather())))
    return Broadcast(chain.gathered(Gather()))
