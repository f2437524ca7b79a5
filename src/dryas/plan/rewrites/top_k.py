"""Of a sort whose first records are all that is read, each partition sends only its best."""

from dataclasses import replace

from dryas.operators.sinks import Deliver
from dryas.plan.nodes import Drain, Limit, Node, Sort, Top

_LARGEST = 1 << 18  # records; for more, a full sort is quicker


def top_k(node: Node) -> Node:
    match node:
        case Limit(Sort(parent, key, reverse), count) if count <= _LARGEST:
            return Top(parent, key, reverse, count)
        case Limit(Top() as top, count):
            return replace(top, count=min(count, top.count))
        case Drain(Sort() | Top() as ordered, Deliver(limit=int() as count)) if count <= _LARGEST:
            return replace(node, parent=top_k(Limit(ordered, count)))
    return node
