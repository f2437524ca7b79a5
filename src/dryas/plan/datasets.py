"""Writes a query into a store, and makes a scan of a dataset."""

import base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

from dryas.columns.arrow import pa
from dryas.columns.batches import Batch, records
from dryas.columns.kinds import Column, Objects
from dryas.columns.records import shape_of
from dryas.errors import InputError
from dryas.operators.step import Context, Gil, Step
from dryas.plan.execute import Executor, OwnErrors
from dryas.plan.nodes import Node, Observe, Restored, Scan, Write
from dryas.plan.placements import Arrangement, as_json
from dryas.store import partitions
from dryas.store.encoding import common_type, decode, of_arrow
from dryas.store.forms import UnfitError, describe, kind_of, kinds_within, merged
from dryas.store.manifest import Manifest
from dryas.store.store import Duration, Store, seconds_of

_NOT_PLAIN = {"row", "object", "tuple", "numpy", "array"}  # Arrow alone would give other types


@dataclass(frozen=True)
class _Put(Step[Batch, Batch]):
    label: str
    put: Callable[[int, Iterator[Batch]], Iterable[Batch]]
    gil: Gil = Gil.HELD

    def planned(self, example: Column) -> Self:
        return type(self)(self.label, self.put, _gil_for(example))

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        yield from self.put(context.partition, batches)


def write(
    executor: Executor,
    node: Node,
    store: Store,
    name: str,
    *,
    replace: bool,
    lease: Duration | None,
    allow_pickle: bool,
) -> None:
    seconds, schema, found = seconds_of(lease, "lease"), executor.snapshot.schema_of(node), {}

    def note(arrangement: Arrangement) -> None:
        found["partitioning"] = as_json(arrangement.placement)

    with _checked(store)._uploading(name, replace) as upload:
        put = partial(partitions.write, upload, schema, allow_pickle)
        writing = Write(Observe(node, note), _Put(f"write_dataset({name!r})", put))
        with OwnErrors(), closing(executor.blocks(writing)) as blocks:
            written = [each for block in blocks for each in records(block)]
        description = _common_form(written, schema, allow_pickle)
        upload.seal([each.part for each in written], seconds, **found, **description)


def scan(store: Store, name: str, cls: type | None, allow_pickle: bool) -> Node:
    manifest, parts = _checked(store)._open(name)
    if not allow_pickle and any(part.encoding == "pickle" for part in manifest.parts):
        raise InputError(
            f"the dataset {name!r} holds pickles, which can run any code as they load; if you "
            "trust its writer, pass allow_pickle=True"
        )
    read: Any = partitions.read
    example: Any = Objects([])
    converted = []  # the columns of whole numbers or decimals that `cls` reads as floats
    if manifest.arrow_type is not None:
        arrow_type = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(manifest.arrow_type)))[0]
        is_table = kind_of(manifest.form)[0] in ("row", "object") and not arrow_type.nullable
        if is_table and not kinds_within(manifest.form) & _NOT_PLAIN:
            table = partitions.RowReader(schema=pa.schema(arrow_type.type))
            read = table.typed(cls, f"the dataset {name!r}")
            example = read.example
            converted = [e.name for e in read.schema if e != table.schema.field(e.name)]
        elif manifest.form != "none":
            example = decode(manifest.form, pa.array([], arrow_type.type))
    if cls is not None and read is partitions.read and manifest.form != "none":
        raise InputError(
            f"schema= is for rows of plain values, and a record of {name!r} is a "
            f"{describe(manifest.form)}; convert the records with map"
        )
    identity = [cls, *(part.sha256 for part in manifest.parts)]
    node = Scan(
        f"read_dataset({name!r})",
        parts,
        read,
        _gil_for(example),
        example,
        origin=identity.copy,
        nbytes=sum(part.nbytes for part in manifest.parts),
    )
    partitioning = _partitioning(manifest, cls, converted)
    return Restored(node, partitioning, {}) if partitioning else node


def _gil_for(example: Column) -> Gil:
    return Gil.HELD if isinstance(example, Objects) else Gil.UNAFFECTED


def _common_form(written: list[partitions.Written], schema: Any, allow_pickle: bool) -> Any:
    tables = [each for each in written if each.part.encoding != "empty"]
    if not tables and schema:
        form, array = of_arrow(pa.array([], pa.struct(schema)))
        tables = [written[0]._replace(form={"row": form["dict"]}, arrow_type=array.type)]
    if any(each.part.encoding == "pickle" for each in tables):
        return {}
    try:
        form = reduce(merged, (each.form for each in tables), "none")
        common = common_type(each.arrow_type for each in tables)
    except UnfitError as error:
        if allow_pickle:  # each part carries its own form
            return {}
        raise partitions.refusal(error) from None
    field = pa.field("value", common, nullable=any(e.has_none for e in tables) or form == "none")
    return {"form": form, "arrow_type": base64.b64encode(pa.schema([field]).serialize()).decode()}


def _partitioning(manifest: Manifest, cls: type | None, converted: list[str]) -> Any:
    """A record that comes back as another class keeps only the keys that name unchanged fields."""
    partitioning, form = manifest.partitioning, manifest.form
    if partitioning is None or form is None or "object" in kinds_within(form):
        return None
    if cls is not None and shape_of(cls) is None:  # it may change its fields
        return None
    if "Decimal" in {kind_of(form)[0], *kinds_within(form)}:  # whose text may have changed
        keys = list(filter(_only_looks_up, partitioning["keys"]))
        partitioning = {**partitioning, "keys": keys}
    if cls is None and kind_of(form)[0] != "object":
        return partitioning
    keys = [key for key in partitioning["keys"] if _reads_fields_by_name(key, converted)]
    return {**partitioning, "keys": keys} if keys else None


def _only_looks_up(key: Any) -> bool:
    return not isinstance(key, dict) or (
        key["call"] in ("builtins.getattr", "operator.getitem")
        and all(map(_only_looks_up, key["arguments"]))
    )


def _reads_fields_by_name(key: Any, but: list[str]) -> bool:
    if not isinstance(key, dict):
        return isinstance(key, list)  # a constant, and not the record
    match key["call"], key["arguments"]:
        case "builtins.getattr", [str(), ["str", name], *_]:
            return name not in map(repr, but)
    return all(_reads_fields_by_name(each, but) for each in key["arguments"])


def _checked(store: Store) -> Store:
    if not isinstance(store, Store):
        raise TypeError(f"expected a dryas.Store, not {store!r}; make one with dryas.Store(roots)")
    return store
