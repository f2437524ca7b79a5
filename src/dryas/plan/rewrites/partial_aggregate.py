"""A grouping moves partial results in place of records, if its readers ask only for folds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dryas.lambdas.translate import outline_of
from dryas.lambdas.tree import Tree
from dryas.operators.aggregate.folds import Count
from dryas.operators.aggregate.summary import requests_of
from dryas.plan.nodes import Drain, Filter, FlatMap, GroupBy, Map, Node


def partial_aggregate(node: Node, read: Callable[[Any], Tree | None] = outline_of) -> Node:
    """`node` is where the groups end. Any other reader of them keeps a grouping of its own."""
    match node:
        case Map(groups, step) | FlatMap(groups, step):
            selectors = [*step.functions]
        case Drain(groups, Count()):
            selectors = []
        case _:
            return node
    readers: list[Node] = [node]
    while isinstance(groups, Filter):
        readers.insert(0, groups)
        selectors[:0] = groups.step.functions
        groups = groups.parent
    if not isinstance(groups, GroupBy):
        return node
    if (requests := requests_of(read(each.call) for each in selectors)) is None:
        return node
    node = replace(groups, requests=requests)
    for reader in readers:
        node = reader.with_inputs(node)
    return node
