"""The set operators are groupings, whose functions compile and decompose like anyone's."""

from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

from dryas.operators import narrow
from dryas.operators.function import RecordFunction
from dryas.plan.nodes import Concat, Difference, Distinct, Filter, GroupBy, Intersect, Map, Node
from dryas.plan.rewrites.partial_aggregate import partial_aggregate
from dryas.reflection.copies import copied

_key, _record, _side = attrgetter("key"), itemgetter(0), itemgetter(1)


def sets_as_groups(node: Node) -> Node:
    match node:
        case Distinct(parent, None, is_pinned):
            return _selected(_groups("distinct()", parent, lambda record: record, is_pinned), _key)
        case Distinct(parent, key, is_pinned) if key:
            groups = GroupBy(parent, key, "auto", is_pinned=is_pinned)
            return _selected(groups, lambda group: group.first())
        case Intersect():
            return _keys_where("intersect()", node, lambda g: g.min(_side) < g.max(_side))
        case Difference():
            return _keys_where("difference()", node, lambda g: g.max(_side) == 0)
    return node


def _keys_where(label: str, node: Intersect | Difference, keep: Callable[[Any], bool]) -> Node:
    lefts = Map(node.left, narrow.Map("map", lambda x: (x, 0)))
    rights = Map(node.right, narrow.Map("map", lambda x: (x, 1)))
    groups = _groups(label, Concat((lefts, rights)), _record, node.is_pinned)
    return _selected(Filter(groups, narrow.Filter("filter", keep)), _key)


def _groups(label: str, parent: Node, key: Callable[[Any], Any], is_pinned: bool) -> Node:
    """An error names the operator that the user called."""
    function = copied(RecordFunction("group_by", key), label=label)
    return GroupBy(parent, function, "auto", is_pinned=is_pinned)


def _selected(parent: Node, function: Callable[[Any], Any]) -> Node:
    return partial_aggregate(Map(parent, narrow.Map("map", function)))
