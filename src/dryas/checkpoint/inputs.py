"""Tells whether an input has changed since its digest was taken, mostly without reading it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from dryas.errors import InputError, MissingFileError
from dryas.formats.files import is_url
from dryas.plan.graph import inputs_as_written, nodes_of
from dryas.plan.nodes import Cache, FormerInput, Node, Scan

_SAMPLE = 1 << 16  # bytes
_SAMPLES = 16  # from a large file
_PLACES = "start", "stop", "number"  # of a piece of a file, or a row group


@dataclass(frozen=True)
class SavedAs:
    """The origin of records that a checkpoint vouches for."""

    identity: Any
    formerly: Any  # as version 1 had it

    def __call__(self) -> Any:
        return self.identity


@dataclass(frozen=True)
class Watched:
    source: Scan
    content: Any  # what identifies its records and their partitions
    is_settled: bool  # its files were not so new that they might change and keep their stamps

    def has_changed(self) -> bool:
        with suppress(MissingFileError):  # a file that is gone is cached, or the run will say so
            now = self.source.current()
            is_untouched = self.is_settled and _stamps(now) == _stamps(self.source)
            return not is_untouched and watched(now).content != self.content
        return False


def watched(source: Scan) -> Watched:
    """Of a source whose parts only point to its data."""
    assert source.origin is not None
    is_settled = not any(file.stamp.is_recent for file in source.files)
    cuts = [list(map(_place, part)) for part in source.parts] if source.files else len(source.parts)
    samples = [_sample(file, file.stamp.size) for file in source.files if not is_url(file)]
    return Watched(source, (source.origin(), cuts, samples), is_settled)


def require_current_caches(root: Node) -> None:
    """Or else records from a file's old content would be saved under the digest of its new."""
    changed_at: dict[Node, int] = {}
    for node in nodes_of(root, inputs_as_written):
        own = node.changed_at() if isinstance(node, Scan) else 0
        changed_at[node] = max([own, *(changed_at[each] for each in inputs_as_written(node))])
        cache = node.cache() if isinstance(node, FormerInput) else node
        filled_at = cache.ticket.filled_at if isinstance(cache, Cache) and cache.ticket else None
        if filled_at is not None and filled_at < changed_at[node]:
            raise InputError(
                "a checkpoint's query reads a cache whose files have changed since it was filled; "
                "build the cached query again, or give a checkpoint_key="
            )


def _place(piece: Any) -> tuple[int | None, ...]:
    piece = piece[-1] if type(piece) is tuple else piece  # that of a CSV file has its layout
    return tuple(None if (at := getattr(piece, n, None)) is None else int(at) for n in _PLACES)


def _sample(path: str, size: int) -> bytes:
    """Large files have no checksum, and two may well share their size and their time."""
    sample = sha256()
    if size > _SAMPLES * _SAMPLE:
        with open(path, "rb") as file:
            for index in range(_SAMPLES):
                start = (size - _SAMPLE) * index // (_SAMPLES - 1)
                sample.update(os.pread(file.fileno(), _SAMPLE, start))
    return sample.digest()


def _stamps(source: Scan) -> list[Any]:
    return [(file, file.stamp) for file in source.files]
