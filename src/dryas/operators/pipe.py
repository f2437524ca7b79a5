"""`pipe`: streams a partition through an outside program, a line for each record."""

import codecs
import io
import os
import selectors
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, Final

from dryas.columns.batches import Batch, records
from dryas.errors import InputError, TaskError
from dryas.operators.step import Context, Gil, Step
from dryas.system.children import Child, last_words

_CHUNK = 1 << 16  # bytes
_GREPS = ("grep", "egrep", "fgrep", "zgrep", "rg")  # status 1 only says that no line matched


class Pipe(Step[Batch, Batch]):
    gil = Gil.HELD
    has_effects = True

    def __init__(self, argv: Sequence[str], exit_codes: Collection[int] | None) -> None:
        if isinstance(argv, str) or not argv:
            raise InputError(f"pipe takes a list such as ['sort', '-n'], not {argv!r}")
        self.argv: Final = [os.fspath(word) for word in argv]
        usual = (0, 1) if os.path.basename(self.argv[0]) in _GREPS else (0,)
        self.exit_codes: Final = usual if exit_codes is None else tuple(exit_codes)
        self.label = f"pipe({shlex.join(self.argv)})"

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        chunks = _chunks(records(batches))
        try:
            if first := next(chunks, None):  # an empty partition starts no program
                yield from _lines(self._run(chain([first], chunks)))
        except Exception as error:
            raise TaskError(error, self.label) from None

    def _run(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        if shutil.which(self.argv[0]) is None:
            raise InputError(f"there is no program {self.argv[0]!r} on {os.uname().nodename}")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with tempfile.TemporaryFile() as log, Child(self.argv, (), stderr=log, **pipes) as child:
            yield from _converse(child.process, chunks)
            if (status := child.process.wait()) not in self.exit_codes:
                error = subprocess.CalledProcessError(status, self.argv, stderr=last_words(log))
                error.add_note(error.stderr)
                raise error
            log.seek(0)
            shutil.copyfileobj(io.TextIOWrapper(log, errors="replace"), sys.stderr)


def _chunks(values: Iterator[Any]) -> Iterator[bytes]:
    pending = bytearray()
    for record in values:
        pending += record if isinstance(record, bytes) else str(record).encode()
        pending += b"\n"
        if len(pending) >= _CHUNK:
            yield bytes(pending)
            pending.clear()
    if pending:
        yield bytes(pending)


def _converse(process: Any, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Writes and reads in turn, as each pipe allows, so that neither side waits for the other."""
    unsent = b""
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector, process.stdin, process.stdout:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                if key.events == selectors.EVENT_READ:
                    if received := process.stdout.read(_CHUNK):
                        yield received
                        continue
                elif unsent := unsent or next(chunks, b""):
                    with suppress(BrokenPipeError):  # it has read enough, as `head` does
                        unsent = unsent[process.stdin.write(unsent) or 0 :]
                        continue
                selector.unregister(key.fileobj).fileobj.close()  # type: ignore[union-attr]


def _lines(chunks: Iterator[bytes]) -> Iterator[list[str]]:
    begun: list[str] = []
    for text in codecs.iterdecode(chunks, "utf-8"):
        *whole, rest = text.split("\n")
        if whole:
            whole[0], begun = "".join([*begun, whole[0]]), []
            yield [line.removesuffix("\r") for line in whole]
        begun.append(rest)
    if last := "".join(begun):
        yield [last]
