"""Checks a store, restores its copies, and removes what nobody needs."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from dryas.errors import warn
from dryas.store import documents
from dryas.store.catalog import Catalog, ConflictError, Entry, entry_file, generations, using
from dryas.store.copies import Copies, locate
from dryas.store.folders import SILENT_SECONDS, Folder, Local, is_full, reason
from dryas.store.manifest import UPLOAD, Manifest
from dryas.store.upload import ALIVE, HEARTBEAT_SECONDS, REPLACED, tidy


@dataclass(frozen=True)
class Fault:
    """Something that is wrong with a dataset, as `Store.verify` lists it.

    Attributes:
        dataset: The dataset's name.
        kind: "missing" or "damaged" for a copy, which `repair` mends; "lost" if no good copy is
            left.
        detail: What is wrong, in words.
    """

    dataset: str
    kind: Literal["missing", "damaged", "lost"]
    detail: str

    def __str__(self) -> str:
        return f"{self.dataset}: {self.detail}"


def verify(catalog: Catalog, name: str, replicas: int | None) -> Iterator[Fault]:
    entry = catalog.entry(name)
    if entry.is_lost:
        yield Fault(name, "lost", "its entry in the catalog has no good copy")
        return
    yield from (Fault(name, "missing", f"{f} lacks the latest entry") for f in entry.found.missing)
    yield from (Fault(name, "damaged", f"{f} has a damaged entry") for f in entry.found.damaged)
    if entry.manifest is None:
        return
    wanted = _wanted(catalog, entry.manifest, replicas)
    for copies, good in _inspect(catalog, name, entry.manifest):
        for folder in (each for each in copies.holders if each not in good):
            yield Fault(name, "damaged", f"{folder / copies.file} is damaged")
        if not good:
            yield _lost(copies)
        elif (count := len(copies.holders)) < wanted:
            yield Fault(name, "missing", f"partition {copies.index} has {count} of {wanted} copies")


def repair(catalog: Catalog, name: str, replicas: int | None, load: Counter[str]) -> list[Fault]:
    """What could not be mended. `load` counts each root's copies of the datasets so far."""
    entry = catalog.entry(name)
    if entry.found.content is None:
        return list(verify(catalog, name, replicas))
    faults = []
    content = {key: entry.found.content[key] for key in ("time", "dataset")}
    for folder in (*entry.found.missing, *entry.found.damaged):
        try:
            folder.write(entry_file(entry.generation), [documents.encode("dataset", content)])
        except OSError as error:
            faults.append(Fault(name, "missing", f"cannot write in {folder} ({reason(error)})"))
    if entry.manifest is None:
        return faults

    folders = catalog.folders("data", name, entry.manifest.upload)
    inspected = list(_inspect(catalog, name, entry.manifest))
    faults += (_lost(copies) for copies, good in inspected if not good)
    mendable = [(copies, good) for copies, good in inspected if good]
    wanted = _wanted(catalog, entry.manifest, replicas)
    places = _spread([good for _, good in mendable], folders, wanted, load)
    for (copies, good), chosen in zip(mendable, places, strict=True):
        try:
            for folder in (each for each in chosen if each not in good):
                folder.write(copies.file, copies.checked(good[0]))
            for folder in (each for each in copies.holders if each not in chosen):
                folder.remove(copies.file)
        except OSError as error:
            faults.append(Fault(name, "missing", f"{folder / copies.file}: {reason(error)}"))
    if wanted > entry.manifest.replicas and not faults:
        catalog.add(name, entry.generation, replace(entry.manifest, replicas=wanted))
    return faults


def collect_garbage(catalog: Catalog, name: str, grace: float) -> Iterator[str]:
    """Says what it removes."""
    # Before the catalog is read, since a writer that has sealed takes its heartbeat away.
    uploads = filter(UPLOAD.fullmatch, catalog.listing("data", name))
    idle = [each for each in uploads if _is_idle(catalog, name, each, grace)]
    entry = catalog.entry(name)
    if entry.found.content is None:
        return
    for upload in idle:
        if entry.manifest is None or upload != entry.manifest.upload:
            _remove_upload(catalog, name, upload)
            yield f"{name}: the files of an unfinished or a replaced write ({upload})"
        elif _stamped(catalog, name, upload, ALIVE):  # its writer died just after the seal
            for folder in catalog.folders("data", name, upload):
                with using(folder):
                    tidy(folder, entry.manifest)
    if _clear_drafts(catalog, name, entry, _least(grace)):
        yield f"{name}: the drafts of a killed writer"
    if entry.manifest is not None and entry.manifest.has_expired:
        with suppress(ConflictError):
            remove(catalog, name, entry)
            yield f"{name}: its lease had expired"
    if entry.generation and entry.found.content["time"] < time.time() - _least(grace):
        for folder in catalog.folders("catalog", name):
            with using(folder):
                _drop_entries(folder, entry.generation - 1)


def clear_killed_writes(catalog: Catalog, name: str) -> None:
    """Those of this host, whose death is sure. A write that is tried again so gets their room."""
    uploads = filter(UPLOAD.fullmatch, catalog.listing("data", name))
    killed = [each for each in uploads if _was_killed(catalog, name, each)]
    entry = catalog.entry(name)
    for upload in () if entry.is_lost else killed:
        if entry.manifest is None or upload != entry.manifest.upload:
            _remove_upload(catalog, name, upload)
    _clear_drafts(catalog, name, entry, SILENT_SECONDS)


def remove(catalog: Catalog, name: str, entry: Entry) -> None:
    """The entry of the removal comes first, where there is room, and then the files go.

    A full root gives up the dataset's files first, and then its own entries for the name. If it is
    full even so, it is left with no entry, and the removal stands all the same.
    """
    upload, is_deleted = entry.manifest.upload if entry.manifest else None, False

    def delete_files() -> None:
        nonlocal is_deleted
        if upload is not None:
            _remove_upload(catalog, name, upload)
            is_deleted = True

    def make_room_and_write(folder: Folder, write: Callable[[], None]) -> None:
        no_room = f"{folder} has no room to note the removal; free some, and run repair"
        drop_entries = partial(_drop_entries, folder, entry.generation)
        for if_full in delete_files, drop_entries, partial(warn, no_room):
            try:
                write()
                return
            except OSError as error:
                if not is_full(error):
                    raise
            if_full()

    try:
        catalog.add(name, entry.generation, None, make_room_and_write)
        delete_files()
    except ConflictError:
        if not is_deleted:
            raise
        # Another writer used the room that was made. A renewal must not outlive the files.
        if (entry := catalog.entry(name)).manifest and entry.manifest.upload == upload:
            remove(catalog, name, entry)


def _drop_entries(folder: Folder, last: int) -> None:
    """The oldest first, so that a kill cannot bring one of them back into force."""
    for generation in generations(folder.listing()):
        if generation <= last:
            folder.remove(entry_file(generation))


def _remove_upload(catalog: Catalog, name: str, upload: str) -> None:
    for uploads in catalog.folders("data", name):
        with using(uploads):
            uploads.remove(upload)


def _clear_drafts(catalog: Catalog, name: str, entry: Entry, silent_seconds: float) -> list[str]:
    """Outside the folders of unfinished writes, which go whole."""
    cleared = []
    for root in (each for each in catalog.roots if isinstance(each, Local)):
        folders = [root, root / "catalog" / name]
        if entry.manifest is not None:
            folders.append(root / "data" / name / entry.manifest.upload)
        with using(root):
            cleared += [draft for each in folders for draft in each.clear_drafts(silent_seconds)]
    return cleared


def _is_idle(catalog: Catalog, name: str, upload: str, grace: float) -> bool:
    if replaced := _stamped(catalog, name, upload, REPLACED):
        return replaced <= time.time() - grace
    heard = max(int(upload.partition("-")[0]), _stamped(catalog, name, upload, ALIVE))
    return heard <= time.time() - (grace if _was_killed(catalog, name, upload) else _least(grace))


def _was_killed(catalog: Catalog, name: str, upload: str) -> bool:
    """Its writer locks the folder before the first heartbeat."""
    folders = catalog.folders("data", name, upload)
    return (
        bool(_stamped(catalog, name, upload, ALIVE))
        and any(isinstance(each, Local) and each.is_deserted() for each in folders)
        and not _stamped(catalog, name, upload, REPLACED)  # then it was sealed, and has readers
    )


def _stamped(catalog: Catalog, name: str, upload: str, file: str) -> int:
    """The latest time that this file of an upload holds, or 0."""
    times = [0]
    for folder in catalog.folders("data", name, upload):
        with using(folder), suppress(FileNotFoundError, ValueError):
            times.append(int(folder.read(file)))
    return max(times)


def _least(grace: float) -> float:
    """A writer is not taken for dead until it has missed a few heartbeats."""
    return max(grace, 5 * HEARTBEAT_SECONDS)


def _wanted(catalog: Catalog, manifest: Manifest, replicas: int | None) -> int:
    return min(max(manifest.replicas, replicas or 1), len(catalog.roots))


def _inspect(
    catalog: Catalog, name: str, manifest: Manifest
) -> Iterator[tuple[Copies, list[Folder]]]:
    for copies in locate(catalog, name, manifest):
        if copies.part.encoding != "empty":
            yield copies, list(filter(copies.is_good, copies.holders))


def _lost(copies: Copies) -> Fault:
    return Fault(copies.dataset, "lost", f"partition {copies.index} has no good copy")


def _spread(
    held: Sequence[list[Folder]], folders: Sequence[Folder], wanted: int, load: Counter[str]
) -> list[list[Folder]]:
    """Where each part's copies belong: evenly, and as far as can be where they already are."""
    places = [list(each) for each in held]
    counts = Counter(folder for each in places for folder in each)

    def burden(folder: Folder) -> tuple[int, int]:
        return counts[folder], load[folder.base]

    for own in places:
        while len(own) < wanted:
            own.append(min((each for each in folders if each not in own), key=burden))
            counts[own[-1]] += 1
    is_settled = False
    while not is_settled:
        is_settled = True
        for own in places:
            source = max(own, key=burden)
            target = min((each for each in folders if each not in own), key=burden, default=source)
            gap = counts[source] - counts[target]
            if gap > 1 or (gap == 1 and load[source.base] > load[target.base]):
                own[own.index(source)], is_settled = target, False
                counts.update({source: -1, target: 1})
    load.update(folder.base for own in places for folder in own)
    return places
