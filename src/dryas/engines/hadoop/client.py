"""The driver's JVM: it reaches Hadoop's file system, and runs jobs."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from dryas.engines.hadoop.wire import Wire
from dryas.errors import EngineError, InputError
from dryas.system.children import Child
from dryas.system.thread_pool import ThreadPool

_GREETING = b"dryas.Client"
_LEAVING_SECONDS = 40  # Hadoop gives a shutdown hook 30


class Client(Wire):
    """A site's jobs and files would outlast the JVM, so there it has time to clear them up."""

    def __init__(self, command: Sequence[str], *, is_on_site: bool) -> None:
        self._is_on_site = is_on_site
        self._child = Child(
            command,
            when_orphaned=signal.SIGTERM if is_on_site else signal.SIGKILL,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ,
        )
        pipes: Any = self._child.process.stdout, self._child.process.stdin
        super().__init__(*pipes)
        self._threads, self._asking = ThreadPool(), threading.Lock()

    def wait_until_ready(self) -> None:
        """A site's scripts, and the JVM's own warnings, may write to its output first."""
        for line in self._replies:
            if line.rstrip().endswith(_GREETING):
                return
            sys.stderr.write(line.decode(errors="replace"))

    def ask(self, verb: str, name: str = "", content: Any = b"") -> bytes:
        """On another thread, so that Ctrl-C never leaves half a message in a pipe."""
        answers: SimpleQueue[bytes | None] = SimpleQueue()
        ask: Callable[..., bytes] = super().ask

        def converse() -> None:
            answer = None
            with self._asking, suppress(EOFError, OSError, ValueError):
                answer = ask(verb, name, content)
            answers.put(answer)

        self._threads.start(converse)
        if (answer := answers.get()) is None:
            raise EngineError("Hadoop's client has stopped; its own message is above")
        return answer

    def configure(self, properties: Mapping[str, str]) -> None:
        """For every job, and for the client's own use of the file system."""
        final = self.ask("set", "", _lines(properties)).decode().split() if properties else []
        if refused := sorted(properties.keys() & final):
            raise InputError(f"this site has made {', '.join(refused)} final; leave it out")

    def chosen(self, key: str) -> str:
        """The site's or the user's value of a property; empty if it has Hadoop's default."""
        return self.ask("get", key).decode()

    def run(self, name: str, settings: Mapping[str, object]) -> str | None:
        """Why the job failed, if it did. One job runs at a time."""
        state = b""
        try:
            self.ask("submit", name, _lines(settings))
            while (state := self.ask("poll")) == b"running":
                pass
        finally:
            if state != b"succeeded":
                with suppress(EngineError):
                    self.ask("kill")
        return None if state == b"succeeded" else state.decode()

    def close(self) -> None:
        with self._child, suppress(subprocess.TimeoutExpired):
            if self._is_on_site:
                self._child.process.terminate()
                self._child.process.wait(_LEAVING_SECONDS)
        self._threads.close()
        with self._asking, suppress(OSError):
            self._replies.close()
            self._requests.close()


def _lines(properties: Mapping[str, object]) -> bytes:
    return "\0".join(f"{key}={value}" for key, value in properties.items()).encode()
