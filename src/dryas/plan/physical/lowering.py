"""Turns a plan into stages. Narrow operators fuse; an exchange, a cache or a fork ends a stage."""

from __future__ import annotations

from dryas.columns.batches import Batch
from dryas.operators.sinks import Gather
from dryas.plan import nodes
from dryas.plan.graph import nodes_of
from dryas.plan.nodes import Node
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.requests import Announce, FillCache, Hold, Lowering, held
from dryas.plan.placements import of_json
from dryas.runtime.job import Broadcast, Edge, Given, Stage

_LONGEST_FUSION = 64  # steps nest as generators, and Python limits their depth
_AT_HAND = nodes.Scan, nodes.Resident, nodes.Fill  # whose readers share no work


def lower(root: nodes.Drain, memory: int) -> Lowering[Stage]:
    """The stage that gives the root's values. Caches on the way are filled, oldest first."""
    order = nodes_of(root.parent)
    takes_several_jobs = any(node.looks_at_data for node in order)
    readers = dict.fromkeys(order, 0)
    for node in order:
        for each in node.inputs:
            readers[each] += 1
    chains: dict[Node, Chain[Batch]] = {}
    given: dict[int, Given] = {}  # scans of different columns share their parts, which travel once

    def read(node: Node) -> Chain[Batch]:
        readers[node] -= 1
        # Forget what is done with, so that a filled cache's inputs can go.
        return chains[node] if readers[node] else chains.pop(node)

    for node in order:
        if isinstance(node, nodes.Scan):
            chain = Chain.of(node, memory, given.setdefault(id(node.parts), Given(node.parts)))
        else:
            inputs = [read(each) for each in node.inputs]
            chain = yield from _lowered(node, inputs, memory)
            chain = chain.descended_from(inputs) if len(inputs) > 1 else chain
        if readers[node] > 1 and (chain.steps or not isinstance(node, _AT_HAND)):
            chain = (yield from held(chain)) if takes_several_jobs else chain.stored()
        chains[node] = chain.stored() if len(chain.steps) >= _LONGEST_FUSION else chain
    return chains[root.parent].end(root.sink)


def _lowered(node: Node, inputs: list[Chain[Batch]], memory: int) -> Lowering[Chain[Batch]]:
    if isinstance(node, nodes.Resident):
        return Chain.cached(node, memory)
    chain = inputs[0]
    match node:
        case nodes.Map() | nodes.Filter() | nodes.FlatMap() | nodes.TryMap() | nodes.Pipe():
            return chain.then(node.step)
        case nodes.Project() | nodes.Write():
            return chain.then(node.step)
        case nodes.MapInBulk():
            sides = []
            for side, other in zip(node.sides, inputs[1:], strict=True):
                sides.append((yield from _whole(side, other)))
            return chain.then(node.step, *sides)
        case nodes.MapWhole():
            whole = chain.regrouped([range(chain.partitions)]) if chain.partitions > 1 else chain
            return whole.then(node.step)

        case nodes.Fill():
            resident = yield FillCache(node, chain)
            return chain if resident is None else Chain.cached(resident, memory)
        case nodes.Restored():
            placement = of_json(node.partitioning, node.classes)
            sizes = chain.sizes if node.sizes is None else node.sizes
            return chain._replace(placement=placement, cuts=node.cuts, sizes=sizes)
        case nodes.Observe():
            yield Announce(node.listener, chain.arrangement)
            return chain
        case nodes.StandIn():
            return chain

    # Only now, since a small query would take longer to load them than to run.
    from dryas.plan.physical import aggregate, join, positional, shuffle

    match node:
        case nodes.Enumerate():
            return (yield from positional.enumerated(chain))
        case nodes.Zip():
            return (yield from positional.zipped(*inputs))
        case nodes.Cross():
            return positional.crossed(*inputs)
        case nodes.Concat():
            return positional.concatenated(inputs)
        case nodes.Limit() | nodes.TakeWhile():
            return (yield from positional.limited(node, chain))
        case nodes.Skip() | nodes.SkipWhile():
            return (yield from positional.skipped(node, chain))
        case nodes.Sample():
            return (yield from positional.sampled(node, chain))
        case nodes.SlidingWindow():
            return (yield from positional.windows(node, chain))
        case nodes.Resplit():
            return (yield from positional.resplit(node, chain))

        case nodes.GroupBy():
            return aggregate.group_by(node, chain)
        case nodes.AggregateBy():
            return aggregate.aggregate_by(node, chain)
        case nodes.Join():
            return (yield from join.join(node, *inputs))
        case nodes.Sort():
            return (yield from shuffle.sort(node, chain))
        case nodes.Top():
            return (yield from shuffle.top(node, chain))
        case nodes.HashPartition():
            return shuffle.hash_partition(node, chain)
        case nodes.RangePartition():
            return (yield from shuffle.range_partition(node, chain))
        case nodes.PartitionBy():
            return shuffle.partition_by(node, chain)
        case nodes.AssumePartitioned():
            return shuffle.assume_partitioned(node, chain)
    raise NotImplementedError(f"no case lowers a {type(node).__name__}")


def _whole(side: Node, chain: Chain[Batch]) -> Lowering[Edge]:
    """A cached side query stays whole where it was sent, so a loop sends it once."""
    if isinstance(side, nodes.Resident) and side.gathered is not None:
        return Broadcast(side.gathered)
    stage = chain.gathered(Gather())
    if isinstance(side, nodes.Resident | nodes.Fill) and chain.ticket and not chain.steps:
        return Broadcast((yield Hold(chain.ticket.gathered, stage)))
    return Broadcast(stage)
