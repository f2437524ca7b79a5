"""Runs a query into a table or a file."""

from contextlib import closing
from functools import partial
from typing import Any

from dryas.formats.files import Path
from dryas.formats.outputs import is_folder, write_file, write_folder
from dryas.formats.partitioning import PartitionedSaver, PartitionedWriter
from dryas.formats.saving import Saver
from dryas.formats.shelves import Shelf
from dryas.formats.to_table import arrow_table, joined
from dryas.formats.writers import Writer
from dryas.operators.sinks import Encode
from dryas.operators.step import Gil
from dryas.plan.execute import Executor, OwnErrors
from dryas.plan.nodes import Node
from dryas.sessions.session import OWN_ENGINES
from dryas.sessions.surveys import in_tasks


def to_arrow(executor: Executor, node: Node) -> Any:
    schema = executor.snapshot.schema_of(node)
    sink = Encode("to_arrow", partial(arrow_table, schema=schema), Gil.UNAFFECTED, any_split=True)
    with OwnErrors(), closing(executor.values(node, sink)) as tables:
        return joined(tables, schema)


def write(executor: Executor, node: Node, path: Path, writer: Writer) -> None:
    gil = Gil.HELD if writer.encodes_in_python else Gil.UNAFFECTED
    label = f"write {writer.suffix}"

    def fill(shelf: Shelf) -> list[str]:
        saver = Saver(writer, shelf)
        if isinstance(writer, PartitionedWriter):
            saver = PartitionedSaver(writer, shelf)
        with closing(executor.values(node, Encode(label, saver.save_in_task, gil))) as values:
            return saver.parts(values, in_tasks)

    with OwnErrors():
        if is_folder(path) or isinstance(writer, PartitionedWriter):
            write_folder(path, writer.suffix, fill, executor.session.name not in OWN_ENGINES)
            return
        sink = Encode(label, writer.encode, gil, any_split=True)
        with closing(executor.values(node, sink, lazy=True)) as pieces:
            write_file(path, writer, pieces)
