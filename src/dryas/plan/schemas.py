"""Finds a query's columns without running it, so that an output with no rows still has them."""

from typing import Any

from dryas.columns.arrow import pa
from dryas.formats.table import TableReader
from dryas.operators.narrow import Filter
from dryas.plan.nodes import Compound, Node, Source, Transform, inputs_as_written


def schema_of(node: Node) -> Any:
    """Arrow's schema, if the records are rows of a table that were at most filtered or moved."""
    while not isinstance(node, Source):
        if isinstance(node, Transform) and not isinstance(node.step, Filter):
            return None
        if isinstance(node, Compound) and not getattr(node.build, "keeps_records", False):
            return None
        node = inputs_as_written(node)[0]
    reader = node.read
    if not isinstance(reader, TableReader) or not reader.columns:
        return None
    fields = (
        reader.schema.field(column).with_name(name) for name, column in reader.columns.items()
    )
    return pa.schema(fields)
