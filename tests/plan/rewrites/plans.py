"""Short ways to write a plan by hand, and to compare two plans."""

from dataclasses import fields

import pyarrow as pa

import dryas
from dryas.operators import narrow
from dryas.operators.function import RecordFunction
from dryas.operators.narrow import Prefilter, Project
from dryas.plan import nodes
from dryas.plan.snapshot import Snapshot
from dryas.sessions.choice import current_session

TABLE = pa.table({"k": [1, 2], "x": [0.5, 1.5], "name": ["a", "b"], "gappy": [1, None]})


def scan(*columns):
    """Of `TABLE`, or of these columns of it."""
    return dryas.from_arrow(TABLE.select(columns) if columns else TABLE)._node


def key(function):
    return RecordFunction("key", function)


def mapped(parent, function):
    return nodes.Map(parent, narrow.Map("map", function))


def filtered(parent, function):
    return nodes.Filter(parent, narrow.Filter("filter", function))


def prefiltered(parent):
    return nodes.Filter(parent, Prefilter(bool))


def by_k(row):
    return row.k


def joined(left, right, how="inner", **options):
    return nodes.Join(left, right, key(by_k), key(by_k), how, **options)


def frozen(query):
    return Snapshot(current_session().resident).frozen(query._node)


def outline(value):
    """Equal for plans with the same nodes, arguments and functions."""
    match value:
        case nodes.Scan() | nodes.Resident() | nodes.Fill():
            return type(value).__name__, value.table and outline(value.table)
        case nodes.Node():
            parts = {each.name: outline(getattr(value, each.name)) for each in fields(value)}
            return type(value).__name__, parts
        case Prefilter():
            return "prefilter"
        case Project():
            return value.label
        case narrow.RecordStep():
            return outline(value.functions[0])
        case RecordFunction():
            return outline(value.call)
        case tuple() | list():
            return list(map(outline, value))
    if code := getattr(value, "__code__", None):
        return code.co_code, code.co_names, code.co_consts
    return value.schema.names if hasattr(value, "schema") else repr(value)


def assert_same(plan, expected):
    assert outline(plan) == outline(expected)
