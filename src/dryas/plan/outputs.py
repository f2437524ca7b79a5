"""Runs a query into a table or a file."""

from contextlib import closing
from functools import partial
from typing import Any

from dryas.formats.files import Path
from dryas.formats.outputs import is_folder, write_output
from dryas.formats.to_table import arrow_table, joined
from dryas.formats.writers import Writer
from dryas.operators.sinks import Encode
from dryas.operators.step import Gil
from dryas.plan.execute import Executor, OwnErrors
from dryas.plan.nodes import Node


def to_arrow(executor: Executor, node: Node) -> Any:
    schema = executor.snapshot.schema_of(node)
    sink = Encode("to_arrow", partial(arrow_table, schema=schema), Gil.UNAFFECTED, any_split=True)
    with OwnErrors(), closing(executor.values(node, sink)) as tables:
        return joined(tables, schema)


def write(executor: Executor, node: Node, path: Path, writer: Writer) -> None:
    gil = Gil.HELD if writer.encodes_in_python else Gil.UNAFFECTED
    sink = Encode(f"write {writer.suffix}", writer.encode, gil, any_split=not is_folder(path))
    with OwnErrors(), closing(executor.values(node, sink, lazy=True)) as pieces:
        write_output(path, writer, pieces)
