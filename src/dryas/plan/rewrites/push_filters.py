"""Rows that a filter will drop are dropped before a join, a sort, a grouping or a `concat`.

The filter stays where it is, and a copy goes ahead. The copy keeps any record on which it raises,
so it adds no error and hides none. It passes an operator only if that cannot raise on a record.
A join that keeps its order takes the copy in, since fewer records might make it choose another.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from dryas.columns.paths import AS_A_TEST, EXISTS, Path, Paths
from dryas.columns.records import Shape
from dryas.compiler.ir import unpack
from dryas.lambdas.purity import is_pure
from dryas.lambdas.reads import reads, step_of
from dryas.lambdas.translate import tree_of
from dryas.lambdas.tree import If
from dryas.operators.function import RecordFunction
from dryas.operators.narrow import Prefilter
from dryas.plan import nodes
from dryas.plan.graph import nodes_of, over, readers_of, rebuilt
from dryas.plan.nodes import Node
from dryas.plan.rewrites.fields import Field, Fields, fields_of, present_sides

Test: TypeAlias = Callable[[Any], Any]

_PASSABLE = nodes.Join, nodes.Sort, nodes.GroupBy, nodes.Distinct, nodes.Concat
# Arrow's types whose values Python can hash and order. Equal floats may differ, as 0.0 and −0.0 do.
_EXACT = "int8 int16 int32 int64 uint string large_string bool date32 timestamp[us".split()
_FLOATS = ["float", "double"]
_MOST_TESTS = 4  # in one copy, since the compiler follows calls only so deep
# On a row that would never have reached the filter, these might take any time.
_UNBOUNDED = operator.pow, pow, operator.lshift, math.factorial, math.comb, math.perm, range


class _Keyed(NamedTuple):
    """Stands in for a group."""

    key: Any


def push_filters(root: Node) -> Node:
    order = nodes_of(root)
    if not any(isinstance(n, nodes.Filter) and isinstance(n.parent, _PASSABLE) for n in order):
        return root
    readers, fields = readers_of(root), dict[Node, Fields]()
    for node in order:
        fields[node] = fields_of(node, [fields[each] for each in node.inputs])

    ahead: dict[Node, list[Test]] = {}  # the tests that a node's records meet next, in order
    copies: dict[tuple[Node, int], list[Test]] = {}  # by the node and the input that they go before
    places: dict[Node, tuple[Node, int]] = {}
    for node in reversed(order):
        tests = ahead.get(node, []) if len(readers[node]) == 1 else []
        if isinstance(node, nodes.Filter):
            ahead[node.parent] = [node.step.functions[0].call, *tests][:_MOST_TESTS]
            continue
        for side, each in enumerate(node.inputs if tests else ()):
            if passed := _passed(node, side, tests, fields[each]):
                copies[node, side] = passed
                if not _is_sized_first(node):
                    ahead[each], places[each] = passed, (node, side)
            if len(passed) == len(tests) and node in places:  # they need not run twice on the way
                copies.pop(places[node], None)

    def with_copies(node: Node, inputs: list[Node]) -> Node:
        tests = (copies.get((node, side)) for side in range(len(inputs)))
        steps = tuple(Prefilter(reduce(_both, each)) if each else None for each in tests)
        if _is_sized_first(node) and any(steps):
            return replace(node, prefilters=steps).with_inputs(*inputs)
        pairs = zip(inputs, steps, strict=True)
        return over(node, [nodes.Filter(each, step) if step else each for each, step in pairs])

    return rebuilt(root, with_copies)


def _is_sized_first(node: Node) -> TypeGuard[nodes.Join]:
    return isinstance(node, nodes.Join) and node.keeps_order


def _passed(node: Node, side: int, tests: list[Test], fields: Fields) -> list[Test]:
    """The first few tests of a node's records, as tests of those of one of its inputs."""
    allowed, keys = list(fields.values()), list[Field]()
    match node:
        case nodes.Concat():
            pass
        case nodes.Sort(is_pinned=False) if keys := _key_fields(node.key, fields):
            if any(each.may_be_null() for each in keys):  # None has no order
                return []
        case nodes.Join(is_pinned=False) if side in present_sides(node):
            if not _key_fields((node.key, node.other_key)[side], fields):
                return []
            tests = [_of_side(test, side) for test in _reading_only(f"[{side}]", tests)]
        case nodes.GroupBy() if keys := _key_fields(node.key, fields):
            tests = [_of_key(test, node.key.call) for test in _reading_only(".key", tests)]
            allowed = _of_types(keys, _EXACT)
        case nodes.Distinct(_, RecordFunction() as key):
            allowed = _of_types(_key_fields(key, fields), _EXACT)
        case nodes.Distinct() if _are_hashable_rows(fields):
            allowed = _of_types(allowed, _EXACT)
        case _:
            return []
    positions = {each.position for each in allowed}

    def is_safe(test: Test) -> bool:
        tree, read = tree_of(test), _fields_at(reads(test, AS_A_TEST), fields)
        if not (tree and read and all(each.position in positions for each in read)):
            return False
        return all(is_pure(c.function) and c.function not in _UNBOUNDED for c in tree.calls())

    return list(takewhile(is_safe, tests))


def _reading_only(step: str, tests: list[Test]) -> list[Test]:
    def is_within(test: Test) -> bool:
        return all(p[:1] == (step,) or p[1:] == (EXISTS,) for p in reads(test, AS_A_TEST))

    return list(takewhile(is_within, tests))


def _of_side(test: Test, side: int) -> Test:
    if side == 0:
        return lambda record: test((record, None))
    return lambda record: test((None, record))


def _of_key(test: Test, key: Callable[[Any], Any]) -> Test:
    return lambda record: test(_Keyed(key(record)))


def _both(first: Test, second: Test) -> Test:
    return lambda record: first(record) and second(record)


def _key_fields(key: RecordFunction, fields: Fields) -> list[Field]:
    """Empty, unless the key is only whole columns, which can be hashed and ordered."""
    if (tree := tree_of(key.call)) is None:
        return []
    only_looks_up = all(
        not isinstance(step, If) and (step_of(step) or step.function in (Shape(tuple), unpack))
        for step in tree.body.steps
    )
    paths = [path for path in reads(key.call) if not _cannot_fail(path, fields)]
    found = _of_types([fields[path] for path in paths if path in fields], _EXACT + _FLOATS)
    return found if only_looks_up and len(found) == len(paths) else []


def _fields_at(paths: Paths, fields: Fields) -> list[Field]:
    """Those that the paths lead into. Empty, if any path reads something else."""
    found = [
        next((fields[path[:n]] for n in range(len(path) + 1) if path[:n] in fields), None)
        for path in paths
        if not _cannot_fail(path, fields)
    ]
    return [] if None in found else list(filter(None, found))


def _cannot_fail(path: Path, fields: Fields) -> bool:
    """Whether it only looks up a column, or a side of a pair, and then makes no use of it."""
    return path[-1:] == (EXISTS,) and (path[:-1] in fields or set(path[:-1]) <= {"[0]", "[1]"})


def _are_hashable_rows(fields: Fields) -> bool:
    are_rows = all(len(path) == 1 for path in fields) and any(p[0][0] == "[" for p in fields)
    return are_rows and len(_of_types(list(fields.values()), _EXACT + _FLOATS)) == len(fields)


def _of_types(fields: Sequence[Field], names: list[str]) -> list[Field]:
    return [each for each in fields if str(each.type).startswith(tuple(names))]
