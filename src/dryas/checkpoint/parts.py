"""Lays out the saving of a query's partitions in a checkpoint, and their return from it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from dryas.checkpoint.blocks import portable, restored
from dryas.checkpoint.folder import Checkpoint
from dryas.checkpoint.inputs import SavedAs
from dryas.columns.batches import Batch, Block
from dryas.columns.kinds import Column, Objects
from dryas.errors import InputError, StoreError, warn
from dryas.operators.sinks import Materialize
from dryas.operators.step import Context, Gil, Step
from dryas.plan import nodes
from dryas.plan.graph import over, rebuilt
from dryas.plan.nodes import Node
from dryas.plan.placements import Arrangement, as_json
from dryas.reflection.copies import copied
from dryas.store import documents
from dryas.store.folders import reason

_LAYOUT = "layout.json"
_COUNTS = "counts"


class Part(NamedTuple):
    block: Block
    counts: list[int] | None = None  # in a sweep, of each point's results, unless all have one


class Work(Protocol):
    """The last operators before a checkpoint, where it runs them itself."""

    @property
    def label(self) -> str: ...

    @property
    def gil(self) -> Gil: ...

    def part(self, batches: Iterator[Batch], context: Context) -> Part: ...


class Saving(NamedTuple):
    checkpoint: Checkpoint
    confirm: Callable[[], None]  # that the query is still the checkpoint's, when it comes to run
    instead: tuple[Node, Work] | None = None  # the query in two halves


def checkpointed(node: Node, saving: Saving) -> Node:
    """If every partition is saved, not even the stages behind the last are run."""
    checkpoint = saving.checkpoint

    def confirmed(node: Node) -> Node:
        return nodes.Observe(node, lambda _: saving.confirm())

    if (whole := saved_whole(checkpoint)) is not None:
        return nodes.StandIn(confirmed(whole), node)
    head, work = saving.instead or (node, None)
    if (layout := _layout(checkpoint)) and "cuts" not in layout:
        head = _pinned(head)
    saved = saving_parts(confirmed(head), checkpoint, work)
    return saved if head is node else nodes.StandIn(saved, node)


def saving_parts(node: Node, checkpoint: Checkpoint, work: Work | None = None) -> Node:
    """Each task saves its partition; or finds it saved, and then computes nothing."""

    def note_layout(found: Arrangement) -> None:
        folder, layout = checkpoint.folder, _layout(checkpoint)
        partitioning = None if work else as_json(found.placement)
        content = {"partitions": found.partitions, "partitioning": partitioning, "cuts": found.cuts}
        sizes = {"sizes": sorted(found.sizes)} if found.sizes else {}
        try:
            if layout and layout.get("cuts", "") != found.cuts:
                warn(f"the partitions in {folder} were cut in other places, and are computed again")
                for name in (*map(part_name, range(layout["partitions"])), _LAYOUT):
                    folder.remove(name)
                layout = None
            if layout is None:
                folder.write(_LAYOUT, [documents.encode("layout", content | sizes)])
        except OSError as error:
            raise StoreError(f"cannot save in {folder} ({reason(error)})") from None
        check_partitions(checkpoint, found.partitions)

    return nodes.Write(nodes.Observe(node, note_layout), _LoadOrSave(checkpoint, work))


def known_as(node: Node, origin: SavedAs) -> Node:
    """A loop's result is the same input to a later checkpoint, whether computed or restored."""
    return nodes.StandIn(node, nodes.Scan("iterate", [[]], origin=origin))


def _pinned(root: Node) -> Node:
    """The query as 0.1.0 planned it.

    That sized each join and sort by its records as written, and no scan or grouping by its bytes.
    Its layouts have no cuts. Nor has a pinned plan, unless a newer checkpoint lies behind it.
    """

    def inputs(node: Node) -> tuple[Node, ...]:
        return () if isinstance(node, nodes.Cache) and node.is_saved else node.inputs

    def pin(node: Node, new: list[Node]) -> Node:
        if isinstance(node, nodes.Scan):
            return node.formerly() if node.formerly else node
        if isinstance(node, nodes.Cache):  # which may be filled already, by another plan
            return node if new in ([], [node.parent]) else new[0]
        if isinstance(node, nodes.FormerInput) and new != [node.parent]:
            return new[0]
        node = over(node, new)
        return copied(node, is_pinned=True) if hasattr(node, "is_pinned") else node

    return rebuilt(root, pin, inputs)


def check_partitions(checkpoint: Checkpoint, count: int) -> None:
    if (layout := _layout(checkpoint)) and layout["partitions"] != count:
        raise InputError(
            f"the checkpoint in {checkpoint.folder} has {layout['partitions']} partitions, and "
            f"this query {count}; use another folder"
        )


def has_every_part(checkpoint: Checkpoint) -> bool:
    layout, names = _layout(checkpoint), set(checkpoint.folder.listing())
    return layout is not None and names.issuperset(map(part_name, range(layout["partitions"])))


def saved_whole(checkpoint: Checkpoint) -> Node | None:
    """The saved records, if all of them are there and sound."""
    with suppress(OSError):
        if has_every_part(checkpoint) and (layout := _layout(checkpoint)):
            parts = range(layout["partitions"])
            for index in parts:
                checkpoint.checked(part_name(index))
            origin = SavedAs(checkpoint.place, str(checkpoint.folder))
            scan = nodes.Scan("checkpoint", parts, partial(_block, checkpoint), origin=origin)
            cuts, sizes = layout.get("cuts", ""), frozenset(layout.get("sizes", ()))
            return nodes.Restored(scan, layout["partitioning"], checkpoint.classes, cuts, sizes)
    return None


def part_name(index: int) -> str:
    return f"part-{index:05}"


def load_part(checkpoint: Checkpoint, index: int) -> Part:
    entries = checkpoint.load(part_name(index))
    counts = entries.pop()[1] if entries and entries[-1][0] == _COUNTS else None
    return Part([restored(*batch) for batch in entries], counts)


def _block(checkpoint: Checkpoint, index: int) -> Block:
    return load_part(checkpoint, index).block


def _layout(checkpoint: Checkpoint) -> dict[str, Any] | None:
    return documents.read([checkpoint.folder], _LAYOUT, "layout").content


class _LoadOrSave(Step[Batch, Batch]):
    gil = Gil.UNAFFECTED

    def __init__(self, checkpoint: Checkpoint, work: Work | None) -> None:
        self.checkpoint, self.work, self.keeps_placement = checkpoint, work, work is None
        self.label = f"checkpoint in {checkpoint.folder}"
        if work:
            self.label, self.gil = f"{work.label} → {self.label}", work.gil

    def example_after(self, example: Column) -> Column:
        return Objects([]) if self.work else example

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        folder = self.checkpoint.folder
        try:
            return _block(self.checkpoint, context.partition)
        except FileNotFoundError:
            pass
        except OSError:
            warn(f"a damaged partition in {folder} was computed again")
        part = self.work.part(batches, context) if self.work else Part(Materialize().drain(batches))
        counts = [] if part.counts is None else [(_COUNTS, part.counts)]
        try:
            folder.read(_LAYOUT)  # or else this worker has a folder of its own there
            entries = [*map(portable, part.block), *counts]
            self.checkpoint.save(part_name(context.partition), entries)
        except OSError as error:
            warn(f"a worker cannot save in {folder} ({reason(error)}); the run goes on")
        return part.block
