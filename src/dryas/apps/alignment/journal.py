"""Finished blocks, kept in a file beside the output so that a stopped run can continue.

The file is a line of JSON, with the format's version and the strips' borders, and then the blocks
as they were finished. Each has four little-endian uint32 before it: its row, its column, its
length, and a CRC-32 of those three and its data. The file's name holds a fingerprint of the input
and the settings, so another run never finds it.

A block of a matrix is its values by rows, deflated if only close pairs are kept. One of a list of
pairs is a `Found` of `hits.py`, and one of `cluster` is the `MEMBER` records of a round.
"""

import fcntl
import glob
import hashlib
import json
import os
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from dryas.apps.alignment.strips import Place
from dryas.errors import InputError

VERSION = 1

_FINGERPRINT_DIGITS = 16
_LABEL = struct.Struct("<3I")
_ENTRY = struct.Struct("<12sI")


class Journal:
    def __init__(self, file: IO[bytes], borders: list[list[int]]) -> None:
        """An earlier run's borders replace these, since its blocks are cut by them."""
        self._file = file
        self.spans: dict[Place, tuple[int, int]] = {}  # each block's length and offset
        file.seek(0)
        if head := _parse_head(file):
            self.borders: list[list[int]] = head["borders"]
            self._keep_whole_blocks()
        else:
            self.borders = borders
            file.truncate(0)
            file.write(json.dumps({"dryas align": VERSION, "borders": borders}).encode() + b"\n")
        self.nbytes = file.seek(0, os.SEEK_END)

    def add(self, place: Place, data: bytes) -> None:
        label = _LABEL.pack(*place, len(data))
        self._file.write(_ENTRY.pack(label, zlib.crc32(data, zlib.crc32(label))) + data)
        self._file.flush()
        self.spans[place] = len(data), self.nbytes + _ENTRY.size
        self.nbytes += _ENTRY.size + len(data)

    def read(self, place: Place) -> bytes:
        return os.pread(self._file.fileno(), *self.spans[place])

    def _keep_whole_blocks(self) -> None:
        file = self._file
        end, size = file.tell(), os.fstat(file.fileno()).st_size
        while end + _ENTRY.size <= size:
            label, checksum = _ENTRY.unpack(file.read(_ENTRY.size))
            row, column, length = _LABEL.unpack(label)
            if length > size - end or zlib.crc32(file.read(length), zlib.crc32(label)) != checksum:
                break
            self.spans[row, column] = length, end + _ENTRY.size
            end = file.tell()
        file.truncate(end)


def fingerprint_of(settings: list[Any], sets: list[list[bytes]]) -> str:
    """Of all that decides the blocks."""
    digest = hashlib.sha256(repr(settings).encode())
    for sequences in sets:
        for position, sequence in enumerate(sequences):
            digest.update((b"\0" if position else b"\xff") + sequence)
    return digest.hexdigest()[:_FINGERPRINT_DIGITS]


@contextmanager
def open_journal(
    output: Path | None, fingerprint: str, borders: list[list[int]]
) -> Iterator[Journal]:
    """It is removed once the block succeeds, with those that other settings left for `output`."""
    if output is None:
        with tempfile.TemporaryFile("a+b") as nameless:
            yield Journal(nameless, borders)
        return
    path = output.with_name(f"{output.name}.{fingerprint}.partial")
    with path.open("a+b") as file:
        if not _lock(file):
            raise InputError(f"the same command is writing {output} now; wait for it, or stop it")
        journal = Journal(file, borders)
        try:
            yield journal
        except BaseException:
            if not journal.spans:
                path.unlink()
            raise
        path.unlink()
    pattern = f"{glob.escape(output.name)}.{'[0-9a-f]' * _FINGERPRINT_DIGITS}.partial"
    for outdated in output.parent.glob(pattern):
        with suppress(OSError), outdated.open("r+b") as file:
            if _lock(file):
                outdated.unlink()


def _lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some cluster file systems have no locks
        pass
    return True


def _parse_head(file: IO[bytes]) -> dict[str, Any] | None:
    try:
        line = file.readline()
        head: dict[str, Any] = json.loads(line)
        version = head["dryas align"]
    except (ValueError, KeyError, TypeError):
        return None
    if version > VERSION:
        raise InputError(f"{file.name} was written by a newer dryas; upgrade, or remove the file")
    return head if line.endswith(b"\n") else None
