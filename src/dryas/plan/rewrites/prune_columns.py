"""Only the columns that some function uses are read from a table, or moved from a cache of one."""

from collections import defaultdict
from dataclasses import replace

from dryas.columns.paths import (
    AS_A_TEST,
    NOTHING,
    PAIR,
    WHOLE,
    Paths,
    before_replacing,
    by_field,
    of_content,
)
from dryas.formats.table import TableReader
from dryas.lambdas.mode import compiler_is_on
from dryas.lambdas.reads import reads
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.folds import Count
from dryas.operators.narrow import Project
from dryas.plan import nodes
from dryas.plan.graph import nodes_of, over, rebuilt
from dryas.plan.nodes import Node
from dryas.plan.rewrites.fields import names_by_step, table_of

_MOVE_ROWS = (
    *(nodes.Join, nodes.Sort, nodes.Top, nodes.GroupBy, nodes.Cross),
    *(nodes.HashPartition, nodes.RangePartition, nodes.PartitionBy),
)


def prune_columns(root: Node) -> Node:
    over_tables: dict[Node, None] = {}  # in order; the functions of other nodes need not be read
    for node in nodes_of(root):
        if table_of(node) or not over_tables.keys().isdisjoint(node.inputs):
            over_tables[node] = None

    wanted: dict[Node, Paths] = defaultdict(frozenset, {root: WHOLE})
    of_inputs: dict[Node, list[Paths]] = {}
    moved: set[Node] = set()  # the nodes that move rows, or whose rows are moved later
    for node in reversed(over_tables):
        of_inputs[node] = _of_inputs(node, wanted[node])
        for each, paths in zip(node.inputs, of_inputs[node], strict=True):
            wanted[each] |= paths
        if node in moved or isinstance(node, _MOVE_ROWS):
            moved.update([node, *node.inputs])

    def pruned(node: Node, inputs: list[Node]) -> Node:
        """Each reader of a table gets the columns that it needs itself."""
        if node in over_tables:
            pairs = zip(inputs, of_inputs[node], strict=True)
            inputs = [_narrowed(each, paths, node in moved) for each, paths in pairs]
        return over(node, inputs)

    return rebuilt(root, pruned)


def _of_inputs(node: Node, wanted: Paths) -> list[Paths]:
    """What a node needs of each input's records. One that is not listed needs them whole."""
    match node:
        case nodes.Drain(_, Count()):
            return [NOTHING]
        case nodes.Map(_, step):
            return [reads(step.functions[0].call, wanted)]
        case nodes.FlatMap(_, step):
            return [reads(step.functions[0].call)]
        case nodes.Filter(_, step):
            return [wanted | reads(step.functions[0].call, AS_A_TEST)]
        case nodes.TakeWhile(_, test) | nodes.SkipWhile(_, test):
            return [wanted | reads(test.call, AS_A_TEST)]
        case nodes.Sort(is_pinned=False) | nodes.Top() | nodes.AssumePartitioned():
            return [wanted | reads(node.key.call)]
        case nodes.HashPartition() | nodes.RangePartition() | nodes.PartitionBy():
            return [wanted | reads(node.key.call)]
        case nodes.Limit() | nodes.Skip() | nodes.Sample() | nodes.Resplit() | nodes.Concat():
            return [wanted] * len(node.inputs)
        case nodes.Restored() | nodes.Observe():
            return [wanted]
        case nodes.Enumerate():
            return by_field(wanted, PAIR)[1:]
        case nodes.Zip() | nodes.Cross():
            return by_field(wanted, PAIR)
        case nodes.Join(is_pinned=False):
            left, right = by_field(wanted, PAIR)
            if node.as_lists and of_content(right):
                right = WHOLE
            return [left | reads(node.key.call), right | reads(node.other_key.call)]
        case nodes.GroupBy(requests=[*requests]):
            return [reads(node.key.call).union(*(_of_fold(each, wanted) for each in requests))]
    return [WHOLE] * len(node.inputs)


def _of_fold(request: Request, of_group: Paths) -> Paths:
    if request.f is not None:
        return WHOLE if request.name == "reduce" else reads(request.f)
    if request.name != "first" and request.key is None:
        return WHOLE
    chosen = frozenset(path[1:] for path in of_group if path[:1] == (f"{request.name}()",))
    if request.name == "top":  # which gives a list of records
        chosen = frozenset(path[1:] if path and path[0][0] == "[" else () for path in chosen)
    return chosen | (reads(request.key) if request.key else NOTHING)


def _narrowed(node: Node, wanted: Paths, is_moved: bool) -> Node:
    if (table := table_of(node)) is None or (columns := _columns(table, wanted)) is None:
        return node
    narrow = table.only(columns)
    if isinstance(node, nodes.Scan) and (compiler_is_on() or table.unreadable):
        label = f"{node.label}, columns {narrow.schema.names}"
        whole = node.whole or node
        if table.unreadable:  # the planner may sample it
            readable = table.only(table.readable)
            whole = replace(whole, read=readable, example=readable.example)
        return replace(node, read=narrow, example=narrow.example, label=label, whole=whole)
    # With the compiler off every column is read, but the sizes that plans go by stay the same.
    kept = set(narrow.schema.names)
    step = Project(narrow.shape, [name for name, own in narrow.columns.items() if own in kept])
    return nodes.Project(node, step) if is_moved and len(columns) < len(table.schema) else node


def _columns(table: TableReader, wanted: Paths) -> list[str] | None:
    """None if the rows are used whole, or a name is no column: its error lists them all."""
    names = names_by_step(table)
    if table.record is None and "_replace" not in table.columns:
        wanted = frozenset(map(before_replacing, wanted))
    paths = of_content(wanted, has_own_truth=table.record is not None)
    steps = {path[0] if path else "" for path in paths}
    if not steps <= names.keys():
        return None
    used = {names[step] for step in steps}
    return list(dict.fromkeys(column for name, column in table.columns.items() if name in used))
