"""Each rewrite takes a plan, and gives one with the same values and errors that costs less."""

from collections.abc import Callable

from dryas.formats.table import TableReader
from dryas.plan import nodes
from dryas.plan.graph import everywhere, nodes_of
from dryas.plan.nodes import Node
from dryas.plan.rewrites.fields import table_of
from dryas.plan.rewrites.flatten_concats import flatten_concats
from dryas.plan.rewrites.free_join_order import free_join_order
from dryas.plan.rewrites.partial_aggregate import partial_aggregate
from dryas.plan.rewrites.prune_columns import prune_columns
from dryas.plan.rewrites.push_filters import push_filters
from dryas.plan.rewrites.sets_as_groups import sets_as_groups
from dryas.plan.rewrites.skip_row_groups import skip_row_groups
from dryas.plan.rewrites.top_k import top_k

# In the order in which they run. Each runs only on a plan with one of these kinds of node, or with
# a table, since a loop plans every round afresh.
REWRITES: list[tuple[Callable[[Node], Node], set[type]]] = [
    (flatten_concats, {nodes.Concat}),
    (everywhere(partial_aggregate), {nodes.GroupBy}),
    (everywhere(top_k), {nodes.Sort}),
    (free_join_order, {nodes.Join}),
    (push_filters, {nodes.Filter}),
    (everywhere(sets_as_groups), {nodes.Distinct, nodes.Intersect, nodes.Difference}),
    (skip_row_groups, {nodes.Filter}),
    (prune_columns, {TableReader}),
]


def rewritten(root: Node) -> Node:
    kinds = _kinds(root)
    for rewrite, triggers in REWRITES:
        if not kinds.isdisjoint(triggers) and (new := rewrite(root)) is not root:
            root, kinds = new, _kinds(new)
    return root


def _kinds(root: Node) -> set[type]:
    return {TableReader if table_of(node) else type(node) for node in nodes_of(root)}
