"""A scan leaves out the row groups whose bounds prove that the filters after it keep no row."""

from collections.abc import Iterator
from dataclasses import replace

from dryas.formats.table import RowGroupReader
from dryas.lambdas.bounds import names_in, rule_out
from dryas.lambdas.mode import compiler_is_on
from dryas.lambdas.translate import tree_of
from dryas.lambdas.tree import Tree
from dryas.plan.graph import over, readers_of, rebuilt
from dryas.plan.nodes import Filter, Node, Scan


def skip_row_groups(root: Node) -> Node:
    readers = readers_of(root)

    def filters(node: Node) -> Iterator[Tree]:
        """From this one on, as far as they can be read, and no other reader wants the rows."""
        while isinstance(node, Filter) and (tree := tree_of(node.step.functions[0].call)):
            yield tree
            if len(readers[node]) != 1:
                return
            (node,) = readers[node]

    def narrowed(node: Node, inputs: list[Node]) -> Node:
        match node:
            case Filter(Scan(read=RowGroupReader() as reader) as scan) if trees := [*filters(node)]:
                bounds = reader.bounds(scan.parts, names_in(trees))
                parts = [[g for g in p if not rule_out(trees, bounds(g).get)] for p in scan.parts]
                kept, total = sum(map(len, parts)), sum(map(len, scan.parts))
                if kept < total:
                    unit = "row groups" if scan.label == "read_parquet" else "pieces"
                    label = f"{scan.label}, {kept} of {total} {unit}"
                    inputs = [replace(scan, parts=parts, label=label, coarse=None, whole=scan)]
        return over(node, inputs)

    return rebuilt(root, narrowed) if compiler_is_on() else root
