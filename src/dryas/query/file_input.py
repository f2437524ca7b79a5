"""Keeps a scan true to its files: it is planned when it is built, and again if they change."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dryas.errors import task_warnings
from dryas.formats.files import Listing, identify, size_of
from dryas.formats.parts import warn_of_several_writes
from dryas.formats.stamps import Stamp, StampedPath, changed, stamped, stamps_of
from dryas.plan.nodes import Scan

_ATTEMPTS = 3  # to find a folder at rest

Plan = Callable[[int | None, Sequence[str]], Scan]  # from the partitions, if chosen, and the files


class FileInput:
    def __init__(self, listing: Listing, partitions: int | None, plan: Plan, *options: Any) -> None:
        """The `options` are what identifies the records to a checkpoint, besides the files."""
        self._listing, self._partitions = listing, partitions
        self._plan, self._options = plan, options
        self._latest: tuple[Scan, bool] | None = None  # with whether its stamps can be trusted
        self._changed_at = 0  # by `time.monotonic_ns`

    def changed_at(self) -> int:
        return self._changed_at

    def current(self) -> Scan:
        """The source of the files as they are now."""
        files = list(self._listing)
        stamps = stamps_of(files)
        source, is_trusted = self._latest or (None, False)
        planned = source.files if source else ()
        if source is None or files != planned or not all(map(StampedPath.matches, planned, stamps)):
            source = self._planned(*self._at_rest(files, stamps))
            self._changed_at = time.monotonic_ns()
        elif not is_trusted or stamps != [file.stamp for file in planned]:
            token = task_warnings.set([])  # they have been given
            try:
                source = self._planned(files, stamps)
            finally:
                task_warnings.reset(token)
        return source

    def _at_rest(
        self, files: list[str], stamps: list[Stamp | None]
    ) -> tuple[list[str], list[Stamp | None]]:
        """Or else a folder that was just replaced might lend its files the earlier one's names."""
        for _ in range(_ATTEMPTS):
            if self._listing.names_files(files) or (again := list(self._listing)) == files:
                return files, stamps
            files, stamps = again, stamps_of(again)
        raise changed(", ".join(self._listing.paths))

    def _planned(self, files: list[str], stamps: list[Stamp | None]) -> Scan:
        paths = stamped(files, stamps)
        is_trusted = not any(path.stamp.is_recent for path in paths)
        warn_of_several_writes(files)
        source = self._plan(self._partitions, paths)
        if self._partitions is not None:  # a split that the user chose is kept
            source = replace(source, coarse=None)
        if not source.nbytes:
            source = replace(source, nbytes=sum(map(size_of, paths)))
        from_names = [source.origin()] if source.origin else []  # what the files' paths add
        origin = partial(identify, self._listing, source.label, *self._options, *from_names)
        source = replace(
            source, origin=origin, files=paths, replan=self.current, changed_at=self.changed_at
        )
        self._latest = source, is_trusted
        return source
