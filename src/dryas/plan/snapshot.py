"""The one state of the input files and of the caches that all the jobs behind a result see."""

from __future__ import annotations

import re
import weakref
from collections.abc import Mapping
from typing import Any

from dryas.columns.arrow import pa
from dryas.formats.folder_names import option_hint
from dryas.formats.stamps import require_unchanged
from dryas.formats.table import TableReader
from dryas.plan import nodes
from dryas.plan.graph import inputs_as_written, over, rebuilt
from dryas.plan.nodes import Cache, Fill, FormerInput, KeepsRecords, Node, Resident, Scan
from dryas.runtime.job import Handle


class Snapshot:
    """A scan's files are looked at when it is first needed; never, if a held cache hides it."""

    def __init__(self, resident: Mapping[object, Handle] | None = None) -> None:
        """With no session's `resident` caches, any cache that has been filled counts as held."""
        self._resident = resident
        self._scans: dict[Scan, Scan] = {}

    def frozen(self, root: Node) -> Node:
        """The plan with its files as they are now, and each cache as held or as to be filled."""
        stand_ins: dict[Node, tuple[Node, ...] | Resident] = {}  # other threads may fill or uncache
        tables: dict[Node, TableReader | None] = {}

        def inputs(node: Node) -> tuple[Node, ...]:
            if not isinstance(node, (Cache, FormerInput)):
                return node.inputs
            if (found := stand_ins.get(node)) is None:
                found = stand_ins[node] = self._behind(node)
            return found if isinstance(found, tuple) else ()

        def freeze(node: Node, new: list[Node]) -> Node:
            match node:
                case Scan():
                    return self._current(node)
                case Cache() if isinstance(resident := stand_ins[node], Resident):
                    return resident
                case Cache():
                    tables[node] = self.table_of(node, tables)
                    return Fill(new[0], weakref.ref(node), tables[node]) if node.ticket else new[0]
                case FormerInput():
                    return new[0]
            return over(node, new)

        return rebuilt(root, freeze, inputs)

    def check(self) -> None:
        """Tasks check the files that they read, but not those that they skip or leave early."""
        for scan in self._scans.values():
            require_unchanged(scan.files)

    def add_remedy(self, error: BaseException) -> None:
        """To a row's complaint of a column that is only in the names of the files' folders."""
        is_of_a_row = type(error) in (AttributeError, KeyError) and len(error.args) == 1
        if is_of_a_row and (match := re.match("there is no column '(.*?)';", str(error.args[0]))):
            scans = [s for s in self._scans.values() if s.label in ("read_csv", "read_parquet")]
            tables = [s for s in scans if s.table and match[1] not in s.table.schema.names]
            files = [file for scan in tables for file in scan.files]
            error.args = (error.args[0] + option_hint(match[1], files),)

    def schema_of(self, node: Node) -> Any:
        """Arrow's schema, found without running the query, so that no rows still have columns."""
        table = self.table_of(node, {})
        if table is None or not table.columns:
            return None
        return pa.schema(table.schema.field(c).with_name(name) for name, c in table.columns.items())

    def table_of(self, node: Node, known: Mapping[Node, TableReader | None]) -> TableReader | None:
        """If the records are rows of a table that were at most filtered or moved, its reader."""
        while node not in known:
            match node:
                case Scan():
                    return self._current(node).table
                case Cache() if node.is_saved or self._is_held(node):
                    return node.table
                case FormerInput():
                    node = node.cache() or node.parent
                case KeepsRecords() | Cache() | nodes.StandIn() | nodes.Write():  # of a checkpoint
                    node = inputs_as_written(node)[0]
                case _:
                    return None
        return known[node]

    def _behind(self, node: Cache | FormerInput) -> tuple[Node, ...] | Resident:
        if isinstance(node, FormerInput):
            return (node.cache() or node.parent,)
        ticket, arrangement = node.ticket, node.arrangement
        if ticket and arrangement and (held := self._resident) and (handle := held.get(ticket)):
            return Resident(handle, ticket, arrangement, node.table, held.get(ticket.gathered))
        return node.inputs

    def _is_held(self, cache: Cache) -> bool:
        if self._resident is None:
            return bool(cache.ticket and cache.arrangement)
        return isinstance(self._behind(cache), Resident)

    def _current(self, scan: Scan) -> Scan:
        if scan.replan is not None and scan not in self._scans:
            self._scans[scan] = scan.replan()
        return self._scans.get(scan, scan)
