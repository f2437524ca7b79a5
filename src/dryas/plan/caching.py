"""What happens to a cache as it is filled, above all to keep a loop over cached queries flat.

Each round's cache is made from the last round's. Left alone, that chain would keep every round's
data alive. `history.py` ends the chain itself.
"""

import weakref

from dryas.plan.graph import nodes_of, over, rebuilt
from dryas.plan.nodes import Cache, FormerInput, Node, Scan


def is_outdated(cache: Cache) -> bool:
    """Whether its files have changed since it was filled."""
    if cache.ticket is None or (filled_at := cache.ticket.filled_at) is None:
        return False
    return any(isinstance(n, Scan) and n.changed_at() > filled_at for n in nodes_of(cache.parent))


def let_go_of_inputs(cache: Cache) -> None:
    """Once a cache is filled, it needs the caches behind it only if it is computed again."""

    def weakened(node: Node, inputs: list[Node]) -> Node:
        if not isinstance(node, Cache):
            return over(node, inputs)
        cache.generation = max(cache.generation, node.generation + 1)
        return FormerInput(node.parent, weakref.ref(node))

    cache.parent = rebuilt(cache.parent, weakened, _inputs_up_to_caches)


def _inputs_up_to_caches(node: Node) -> tuple[Node, ...]:
    return () if isinstance(node, Cache | FormerInput) else node.inputs
