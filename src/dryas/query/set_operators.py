"""The set operators, as groupings. Their functions compile and decompose like anyone's."""

from __future__ import annotations

from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dryas.query.query import Query

_key, _record, _side = attrgetter("key"), itemgetter(0), itemgetter(1)


def distinct(query: Query[Any], key: Any) -> Query[Any]:
    if key is None:
        return query.group_by(lambda record: record).map(_key)
    return query.group_by(key).map(lambda group: group.first())


def intersect(left: Query[Any], right: Query[Any]) -> Query[Any]:
    return _with_sides(left, right).filter(lambda g: g.min(_side) < g.max(_side)).map(_key)


def difference(left: Query[Any], right: Query[Any]) -> Query[Any]:
    return _with_sides(left, right).filter(lambda g: g.max(_side) == 0).map(_key)


def _with_sides(left: Query[Any], right: Query[Any]) -> Query[Any]:
    return left.map(lambda x: (x, 0)).concat(right.map(lambda x: (x, 1))).group_by(_record)
