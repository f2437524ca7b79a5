"""Rewrites `group_by → filter* → map` to move partial results, if no selector needs records."""

import math
from dataclasses import replace

from dryas.lambdas.translate import compiler_is_on, translate
from dryas.lambdas.tree import NotCompiledError
from dryas.operators.function import RecordFunction
from dryas.operators.grouping import MergeGroups, SplitGroups
from dryas.operators.narrow import Filter
from dryas.operators.summarising import MergeSummaries, SplitSummaries
from dryas.operators.summary import requests_of
from dryas.plan.nodes import Node, Shuffle, Transform


def decomposed(groups: Node, *selectors: RecordFunction) -> Node:
    """A node that these last readers of `groups` cannot tell from it."""
    filters: list[Filter] = []
    node = groups
    while isinstance(node, Transform) and isinstance(node.step, Filter):
        filters.insert(0, node.step)
        node = node.parent
    match node:
        case Transform(Shuffle(split=SplitGroups() as split) as shuffle, step=MergeGroups()):
            functions = [*(each.functions[0] for each in filters), *selectors]
        case _:
            return groups
    try:
        requests = requests_of(translate(each.call) for each in functions)
    except NotCompiledError:
        return groups
    if requests is None:
        return groups
    # Less moves, so fewer consumers will do. Their number must not depend on DRYAS_COMPILE.
    count = min(shuffle.partitions, math.isqrt(shuffle.parent.partitions - 1) + 1)
    key = split.functions[0]
    if compiler_is_on():
        node = replace(shuffle, partitions=count, split=SplitSummaries(key, requests, count))
        node = Transform(node, count, MergeSummaries(requests))
    else:
        node = replace(shuffle, partitions=count, split=SplitGroups(key, count))
        node = Transform(node, count, MergeGroups())
    for step in filters:
        node = Transform(node, count, step)
    return node
