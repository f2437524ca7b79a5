"""A `concat` of `concat`s is one, or else a loop of them would move its first input every time."""

from dryas.plan.graph import over, readers_of, rebuilt
from dryas.plan.nodes import Concat, Node


def flatten_concats(root: Node) -> Node:
    readers = readers_of(root)

    def inputs(node: Node) -> tuple[Node, ...]:
        if not isinstance(node, Concat):
            return node.inputs
        found, rest = [], list(reversed(node.inputs))
        while rest:
            if isinstance(each := rest.pop(), Concat) and len(readers[each]) == 1:
                rest += reversed(each.inputs)
            else:
                found.append(each)
        return tuple(found)

    return rebuilt(root, over, inputs)
