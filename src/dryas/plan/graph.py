"""Walks and rebuilds a plan, without recursion: loops build very deep ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter, is_
from typing import TypeAlias

from dryas.plan import nodes
from dryas.plan.deferred import DeferredParts
from dryas.plan.nodes import Node
from dryas.plan.placements import Arrangement
from dryas.runtime.job import in_dependency_order

Inputs: TypeAlias = Callable[[Node], Sequence[Node]]

inputs_of: Inputs = attrgetter("inputs")


def inputs_as_written(node: Node) -> tuple[Node, ...]:
    """Where a checkpoint has taken the place of a query, that query."""
    return (node.written,) if isinstance(node, nodes.StandIn) else node.inputs


def nodes_of(root: Node, inputs: Inputs = inputs_of) -> list[Node]:
    """Each once, after its inputs."""
    return in_dependency_order(root, inputs)


def readers_of(root: Node) -> dict[Node, list[Node]]:
    readers = defaultdict(list)
    for node in nodes_of(root):
        for each in node.inputs:
            readers[each].append(node)
    return readers


def rebuilt(
    root: Node, rebuild: Callable[[Node, list[Node]], Node], inputs: Inputs = inputs_of
) -> Node:
    """From the leaves up, `rebuild(node, its inputs as rebuilt)` takes each node's place."""
    new: dict[Node, Node] = {}
    for node in nodes_of(root, inputs):
        new[node] = rebuild(node, [new[each] for each in inputs(node)])
    return new[root]


def over(node: Node, inputs: Sequence[Node]) -> Node:
    """The node with these inputs; itself, if it has them."""
    return node if all(map(is_, node.inputs, inputs)) else node.with_inputs(*inputs)


def everywhere(rule: Callable[[Node], Node]) -> Callable[[Node], Node]:
    """A rewrite that puts each node through the rule, from the leaves up."""
    return lambda root: rebuilt(root, lambda node, inputs: rule(over(node, inputs)))


def expected_partitions(root: Node) -> int:
    """A node that looks at data may come to another number."""
    counts: dict[Node, int] = {}
    for node in nodes_of(root):
        match node:
            case nodes.Scan(parts=DeferredParts() as parts):
                counts[node] = parts.expected
            case nodes.Scan():
                counts[node] = len(node.parts)
            case nodes.Cache(arrangement=Arrangement(partitions)):
                counts[node] = partitions
            case nodes.Concat():
                counts[node] = sum(counts[each] for each in node.inputs)
            case nodes.MapWhole():
                counts[node] = 1
            case nodes.HashPartition() | nodes.RangePartition() | nodes.PartitionBy():
                counts[node] = node.count
            case nodes.Resplit():
                counts[node] = node.count
            case _:
                counts[node] = counts[node.inputs[0]]
    return counts[root]
