"""A join whose order nobody can see is sized by the columns that it moves.

Its size decides its order. Two queries may read different columns of one join, and their results
must still line up, so any other join is ordered in a way that no pruning changes.
"""

from dataclasses import replace

from dryas.operators.aggregate.folds import Count, Extreme, Sum
from dryas.operators.aggregate.variance import Variance
from dryas.plan.graph import nodes_of, over, rebuilt
from dryas.plan.nodes import Concat, Drain, Fill, Filter, FlatMap, GroupBy, Join, Map, Node, Sort

_IN_ORDER = "first", "reduce", "top"


def free_join_order(root: Node) -> Node:
    seen, before_a_seen_join = {root}, set[Node]()
    for node in reversed(nodes_of(root)):
        passes_it_on = isinstance(node, Map | Filter | FlatMap | Concat | Join | Sort)
        if node in seen if passes_it_on else not _ignores_order(node):
            seen.update(node.inputs)
        is_seen_join = isinstance(node, Join) and node in seen
        if is_seen_join or (node in before_a_seen_join and not isinstance(node, Fill)):
            before_a_seen_join.update(node.inputs)

    def freed(node: Node, inputs: list[Node]) -> Node:
        match new := over(node, inputs):
            case Join() if node not in seen:
                return replace(new, keeps_order=False)
            case Sort() if node in before_a_seen_join:  # which goes by its number of partitions
                return replace(new, is_pinned=True)
        return new

    return rebuilt(root, freed)


def _ignores_order(node: Node) -> bool:
    match node:
        case Drain(_, Count() | Sum() | Variance() | Extreme(functions=())):
            return True
        case GroupBy(requests=[*requests]):
            return all(each.name not in _IN_ORDER and not each.key for each in requests)
    return False
