"""The set operators are groupings, whose functions compile and decompose like anyone's."""

from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

from dryas.operators import narrow
from dryas.operators.function import RecordFunction
from dryas.plan.nodes import Concat, Difference, Distinct, Filter, GroupBy, Intersect, Map, Node
from dryas.plan.rewrites.partial_aggregate import partial_aggregate

_key, _record, _side = attrgetter("key"), itemgetter(0), itemgetter(1)


def sets_as_groups(node: Node) -> Node:
    match node:
        case Distinct(parent, None):
            return _selected(_groups(parent, lambda record: record), _key)
        case Distinct(parent, key) if key:
            return _selected(GroupBy(parent, key, "auto"), lambda group: group.first())
        case Intersect(left, right):
            return _keys_where(left, right, lambda g: g.min(_side) < g.max(_side))
        case Difference(left, right):
            return _keys_where(left, right, lambda g: g.max(_side) == 0)
    return node


def _keys_where(left: Node, right: Node, keep: Callable[[Any], bool]) -> Node:
    lefts = Map(left, narrow.Map("map", lambda x: (x, 0)))
    rights = Map(right, narrow.Map("map", lambda x: (x, 1)))
    return _selected(
        Filter(_groups(Concat((lefts, rights)), _record), narrow.Filter("filter", keep)), _key
    )


def _groups(parent: Node, key: Callable[[Any], Any]) -> Node:
    return GroupBy(parent, RecordFunction("group_by", key), "auto")


def _selected(parent: Node, function: Callable[[Any], Any]) -> Node:
    return partial_aggregate(Map(parent, narrow.Map("map", function)))
