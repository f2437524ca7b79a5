"""Lays out the saving of a query's partitions in a checkpoint, and their return from it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from dryas.columns.batches import Batch
from dryas.errors import InputError, StoreError, warn
from dryas.operators.sinks import Store
from dryas.operators.step import Gil, PerPartition
from dryas.plan.chain import Chain
from dryas.plan.nodes import Compound, InPlaceOf, Node, Source
from dryas.plan.placements import as_json, placed
from dryas.plan.planner import Planner
from dryas.plan.watching import Watched
from dryas.store import documents
from dryas.store.blocks import portable, restored
from dryas.store.checkpoint import Checkpoint
from dryas.store.folders import reason

_LAYOUT = "layout.json"


@dataclass(frozen=True)
class Checkpointed:
    """Each task saves its partition; or finds it saved, and then computes nothing."""

    checkpoint: Checkpoint
    inputs: Sequence[Watched] = ()
    keeps_records = only_saves = True

    def __call__(self, planner: Planner, chain: Chain) -> Chain:
        if not planner.explains:
            self._check_inputs()
            self._note_layout(chain)
        label = f"checkpoint in {self.checkpoint.folder}"
        step = PerPartition(label, partial(_load_or_save, self.checkpoint), Gil.UNAFFECTED)
        return chain.then(step)._replace(example=chain.example, placement=chain.placement)

    def _check_inputs(self) -> None:
        """Or else the results of new content would be saved under the identity of the old."""
        if any(map(Watched.has_changed, self.inputs)) and not has_every_part(self.checkpoint):
            raise InputError(
                f"an input of the checkpoint in {self.checkpoint.folder} changed after the query "
                "was built; build it again, with another folder"
            )

    def _note_layout(self, chain: Chain) -> None:
        folder = self.checkpoint.folder
        if (layout := _layout(self.checkpoint)) is None:
            content = {"partitions": chain.partitions, "partitioning": as_json(chain.placement)}
            try:
                folder.write(_LAYOUT, [documents.encode("layout", content)])
            except OSError as error:
                raise StoreError(f"cannot save in {folder} ({reason(error)})") from None
        elif layout["partitions"] != chain.partitions:
            raise InputError(
                f"the checkpoint in {folder} has {layout['partitions']} partitions, and this query "
                f"{chain.partitions}; use another folder"
            )


def checkpointed(node: Node, saving: Checkpointed) -> Node:
    """If every partition is saved, not even the stages behind the last are run."""
    if (whole := saved_whole(saving.checkpoint)) is None:
        return Compound((node,), node.partitions, saving, looks_at_data=False)
    return Compound((whole,), whole.partitions, InPlaceOf(node), looks_at_data=False)


def known_as(node: Node, identity: Any) -> Node:
    """A loop's result is the same input to a later checkpoint, whether computed or restored."""
    stand_in = Source("", [[]], origin=lambda: identity)
    return Compound((node,), node.partitions, InPlaceOf(stand_in), looks_at_data=False)


def has_every_part(checkpoint: Checkpoint) -> bool:
    layout, names = _layout(checkpoint), set(checkpoint.folder.listing())
    return layout is not None and names.issuperset(map(_part, range(layout["partitions"])))


def saved_whole(checkpoint: Checkpoint) -> Node | None:
    """The saved records, if all of them are there and sound."""
    with suppress(OSError):
        if has_every_part(checkpoint) and (layout := _layout(checkpoint)):
            parts = range(layout["partitions"])
            for index in parts:
                checkpoint.checked(_part(index))
            origin = partial(str, checkpoint.folder)
            source = Source("checkpoint", parts, partial(_load, checkpoint), origin=origin)
            return placed(source, layout["partitioning"], checkpoint.classes)
    return None


def _layout(checkpoint: Checkpoint) -> dict[str, Any] | None:
    return documents.read([checkpoint.folder], _LAYOUT, "layout").content


def _part(index: int) -> str:
    return f"part-{index:05}"


def _load(checkpoint: Checkpoint, index: int) -> list[Batch]:
    return [restored(*batch) for batch in checkpoint.load(_part(index))]


def _load_or_save(checkpoint: Checkpoint, index: int, batches: Iterator[Batch]) -> list[Batch]:
    try:
        return _load(checkpoint, index)
    except FileNotFoundError:
        pass
    except OSError:
        warn(f"a damaged partition in {checkpoint.folder} was computed again")
    block = Store().drain(batches)
    try:
        checkpoint.folder.read(_LAYOUT)  # or else this worker has a folder of its own there
        checkpoint.save(_part(index), list(map(portable, block)))
    except OSError as error:
        warn(f"a worker cannot save in {checkpoint.folder} ({reason(error)}); the run goes on")
    return block
