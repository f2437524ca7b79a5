"""A scan leaves out the row groups whose bounds prove that the filters after it keep no row."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from dryas.formats.table import RowGroupReader
from dryas.lambdas.bounds import rule_out
from dryas.lambdas.translate import compiler_is_on, translate
from dryas.lambdas.tree import NotCompiledError
from dryas.plan.graph import over, readers_of, rebuilt
from dryas.plan.nodes import Filter, Node, Scan


def skip_row_groups(root: Node) -> Node:
    readers = readers_of(root)

    def narrowed(node: Node, inputs: list[Node]) -> Node:
        match node:
            case Filter(Scan(read=RowGroupReader() as reader) as scan):
                trees, following = [], list[Node]([node])
                with suppress(NotCompiledError):
                    while len(following) == 1 and isinstance(last := following[0], Filter):
                        trees.append(translate(last.step.functions[0].call))
                        following = readers[last]
                parts = (
                    reader.without(scan.parts, partial(rule_out, trees)) if trees else scan.parts
                )
                kept, total = sum(map(len, parts)), sum(map(len, scan.parts))
                if kept < total:
                    label = f"{scan.label}, {kept} of {total} row groups"
                    inputs = [replace(scan, parts=parts, label=label, whole=scan)]
        return over(node, inputs)

    return rebuilt(root, narrowed) if compiler_is_on() else root
