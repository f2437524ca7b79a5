"""Follows the columns of tables up a plan, to tell which parts of a node's records they are."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from dryas.columns.paths import Path, steps_to
from dryas.formats.table import TableReader
from dryas.plan import nodes
from dryas.plan.nodes import Node, Scan


class Field(NamedTuple):
    """A column. Its values are plain, so reading them runs none of the user's code."""

    position: tuple[int | str, ...]  # the same by whichever path it is read
    type: Any  # Arrow's
    scan: Scan | None  # which can say whether it has nulls

    def may_be_null(self) -> bool:
        scan, name = self.scan, str(self.position[-1])
        return not (scan and scan.table) or scan.table.may_be_null(scan.parts, name)


Fields: TypeAlias = Mapping[Path, Field]


def table_of(node: Node) -> TableReader | None:
    """Of a scan or a cache whose records are rows, with no code of the user's behind a name."""
    if isinstance(node, (Scan, nodes.Resident, nodes.Fill)) and node.table and node.table.columns:
        return node.table
    return None


def names_by_step(table: TableReader) -> dict[str, str]:
    by_item = table.record is None
    names = {step: name for name in table.columns for step in steps_to(name, by_item=by_item)}
    if "get" in table.columns:  # which hides the method
        return {step: name for step, name in names.items() if not step.startswith("get(")}
    return names


def fields_of(node: Node, inputs: list[Fields]) -> Fields:
    """Given those of its inputs."""
    if table := table_of(node):
        scan, columns = node if isinstance(node, Scan) else None, table.columns
        return {
            (step,): Field((name,), table.schema.field(columns[name]).type, scan)
            for step, name in names_by_step(table).items()
        }
    match node:
        case nodes.KeepsRecords() | nodes.Distinct() | nodes.Resplit():
            return inputs[0]
        case nodes.Join():
            return {
                (f"[{side}]", *path): field._replace(position=(side, *field.position))
                for side in present_sides(node)
                for path, field in inputs[side].items()
            }
        case nodes.Concat():
            kinds = [{path: field[:2] for path, field in each.items()} for each in inputs]
            if all(each == kinds[0] for each in kinds):
                return {path: field._replace(scan=None) for path, field in inputs[0].items()}
    return {}


def present_sides(join: nodes.Join) -> tuple[int, ...]:
    """Those that are a record in every pair, and never None or a list."""
    return {"inner": (0, 1), "left": (0,), "right": (1,), "outer": ()}[join.how]
