"""Runs a query into a table or a file."""

from contextlib import closing, suppress
from functools import partial
from typing import Any

from dryas.columns.batches import listed
from dryas.formats.files import Path
from dryas.formats.outputs import is_folder, write_file, write_folder
from dryas.formats.partitioning import PartitionedSaver, PartitionedWriter
from dryas.formats.saving import Saver
from dryas.formats.shelves import Shelf
from dryas.formats.to_table import arrow_table, columns_of, joined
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


def to_pandas(executor: Executor, node: Node) -> Any:
    """Through Arrow, which keeps the columns' types, unless only pandas can hold the values."""
    if executor.snapshot.schema_of(node) is not None:
        return to_arrow(executor, node).to_pandas()
    with OwnErrors(), closing(executor.batches(node)) as stream:
        batches = list(stream)
    with suppress(ValueError, TypeError, OverflowError, NotImplementedError):
        return arrow_table(batches, None).to_pandas()
    import pandas

    columns = columns_of(listed(batches))
    return pandas.DataFrame(zip(*columns.values(), strict=True), columns=list(columns))


def write(executor: Executor, node: Node, path: Path, writer: Writer) -> None:
    gil = Gil.HELD if writer.encodes_in_python else Gil.UNAFFECTED
    label = f"write {writer.suffix}"

    def fill(shelf: Shelf) -> list[str]:
        saver = Saver(writer, shelf)
        if isinstance(writer, PartitionedWriter):  # where each partition costs a file for each key
            saver = PartitionedSaver(writer, shelf)
        sink = Encode(
            label, saver.save_in_task, gil, prefers_few=isinstance(saver, PartitionedSaver)
        )
        with closing(executor.values(node, sink)) as values:
            return saver.parts(values, in_tasks)

    with OwnErrors():
        if is_folder(path) or isinstance(writer, PartitionedWriter):
            write_folder(path, writer.suffix, fill, executor.session.name not in OWN_ENGINES)
            return
        sink = Encode(label, writer.encode, gil, any_split=True)
        with closing(executor.values(node, sink, lazy=True)) as pieces:
            write_file(path, writer, pieces)
