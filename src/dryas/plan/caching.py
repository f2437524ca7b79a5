"""Keeps a loop over cached queries flat.

Each round's cache is made from the last round's. Left alone, that chain would keep every round's
data alive, and its history would grow without end.
"""

import weakref
from dataclasses import replace

from dryas.columns.batches import Block
from dryas.plan.nodes import Cache, Compound, FormerInput, Node, Source, Transform, inputs_of
from dryas.runtime.job import in_dependency_order

# After this many caches in a row, a copy of the data in the driver replaces the history.
LONGEST_HISTORY = 32


def let_go_of_inputs(cache: Cache) -> None:
    """Once a cache is filled, it needs the caches behind it only if it is computed again."""
    rewritten: dict[Node, Node] = {}
    for node in in_dependency_order(cache.parent, _inputs_up_to_caches):
        match node:
            case Cache():
                cache.generation = max(cache.generation, node.generation + 1)
                rewritten[node] = FormerInput(weakref.ref(node), node.parent, node.partitions)
            case Transform():
                sides = tuple(rewritten[side] for side in node.sides)
                rewritten[node] = replace(node, parent=rewritten[node.parent], sides=sides)
            case Compound():
                rewritten[node] = replace(
                    node, parents=tuple(map(rewritten.__getitem__, node.parents))
                )
            case _:
                rewritten[node] = node
    cache.parent = rewritten[cache.parent]


def cut_history(cache: Cache, blocks: list[Block]) -> None:
    cache.parent = Source("copy of a loop's state", blocks, read=iter)
    cache.generation = 0


def _inputs_up_to_caches(node: Node) -> tuple[Node, ...]:
    return () if isinstance(node, Cache | FormerInput) else inputs_of(node)
