"""Lays out the saving of a query's partitions in a checkpoint, and their return from it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from dryas.checkpoint.blocks import portable, restored
from dryas.checkpoint.folder import Checkpoint
from dryas.checkpoint.inputs import SavedAs
from dryas.columns.batches import Batch, Block
from dryas.errors import InputError, StoreError, warn
from dryas.operators.sinks import Materialize
from dryas.operators.step import Context, Gil, Step
from dryas.plan.chain import Chain
from dryas.plan.nodes import Compound, InPlaceOf, Node, Source
from dryas.plan.placements import as_json, placed
from dryas.plan.planner import Planner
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


@dataclass(frozen=True)
class Checkpointed:
    """Each task saves its partition; or finds it saved, and then computes nothing."""

    checkpoint: Checkpoint
    work: Work | None = None
    keeps_records = only_saves = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        if not planner.explains:
            self._note_layout(chain)
        saved = chain.then(_LoadOrSave(self.checkpoint, self.work))
        if self.work is not None:
            return saved
        return saved._replace(example=chain.example, placement=chain.placement)

    def _note_layout(self, chain: Chain[Batch]) -> None:
        folder = self.checkpoint.folder
        if _layout(self.checkpoint) is None:
            partitioning = None if self.work else as_json(chain.placement)
            content = {"partitions": chain.partitions, "partitioning": partitioning}
            try:
                folder.write(_LAYOUT, [documents.encode("layout", content)])
            except OSError as error:
                raise StoreError(f"cannot save in {folder} ({reason(error)})") from None
        check_partitions(self.checkpoint, chain.partitions)


@dataclass(frozen=True)
class _Confirmed:
    confirm: Callable[[], None]
    keeps_records = only_saves = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        if not planner.explains:
            self.confirm()
        return chain


class Saving(NamedTuple):
    checkpoint: Checkpoint
    confirm: Callable[[], None]  # that the query is still the checkpoint's, when it comes to run
    instead: tuple[Node, Work] | None = None  # the query in two halves


def checkpointed(node: Node, saving: Saving) -> Node:
    """If every partition is saved, not even the stages behind the last are run."""
    if (whole := saved_whole(saving.checkpoint)) is not None:
        return _through(whole, _Confirmed(saving.confirm), InPlaceOf(node))
    if saving.instead is None:
        return _through(node, _Confirmed(saving.confirm), Checkpointed(saving.checkpoint))
    head, work = saving.instead
    saves = Checkpointed(saving.checkpoint, work)
    return _through(head, _Confirmed(saving.confirm), saves, InPlaceOf(node))


def known_as(node: Node, origin: SavedAs) -> Node:
    """A loop's result is the same input to a later checkpoint, whether computed or restored."""
    return _through(node, InPlaceOf(Source("iterate", [[]], origin=origin)))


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
            source = Source("checkpoint", parts, partial(_block, checkpoint), origin=origin)
            return placed(source, layout["partitioning"], checkpoint.classes)
    return None


def part_name(index: int) -> str:
    return f"part-{index:05}"


def load_part(checkpoint: Checkpoint, index: int) -> Part:
    entries = checkpoint.load(part_name(index))
    counts = entries.pop()[1] if entries and entries[-1][0] == _COUNTS else None
    return Part([restored(*batch) for batch in entries], counts)


def _block(checkpoint: Checkpoint, index: int) -> Block:
    return load_part(checkpoint, index).block


def _through(node: Node, *builds: Any) -> Node:
    for build in builds:
        node = Compound((node,), node.partitions, build, looks_at_data=False)
    return node


def _layout(checkpoint: Checkpoint) -> dict[str, Any] | None:
    return documents.read([checkpoint.folder], _LAYOUT, "layout").content


@dataclass(frozen=True)
class _LoadOrSave(Step[Batch, Batch]):
    checkpoint: Checkpoint
    work: Work | None

    @property
    def label(self) -> str:  # type: ignore[override]
        own = f"checkpoint in {self.checkpoint.folder}"
        return f"{self.work.label} → {own}" if self.work else own

    @property
    def gil(self) -> Gil:
        return self.work.gil if self.work else Gil.UNAFFECTED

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
