"""The driver's JVM: it reaches Hadoop's file system, and runs jobs."""

import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from dryas.children import Child
from dryas.engines.hadoop.wire import Wire
from dryas.errors import EngineError
from dryas.runtime.crew import Crew


class Client(Wire):
    def __init__(self, command: Sequence[str]) -> None:
        self._child = Child(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ)
        pipes: Any = self._child.process.stdout, self._child.process.stdin
        super().__init__(*pipes)
        self._crew, self._asking, self._running = Crew(), threading.Lock(), threading.Lock()

    def ask(self, verb: str, name: str = "", content: Any = b"") -> bytes:
        """On another thread, so that Ctrl-C never leaves half a message in a pipe."""
        answers: SimpleQueue[bytes | None] = SimpleQueue()
        ask: Callable[..., bytes] = super().ask

        def converse() -> None:
            answer = None
            with self._asking, suppress(EOFError, OSError, ValueError):
                answer = ask(verb, name, content)
            answers.put(answer)

        self._crew.start(converse)
        if (answer := answers.get()) is None:
            raise EngineError("Hadoop's client has stopped; its own message is above")
        return answer

    def run(self, name: str, settings: Mapping[str, object]) -> str | None:
        """Why the job failed, if it did."""
        with self._running:
            state = b""
            try:
                lines = (f"{key}={value}" for key, value in settings.items())
                self.ask("submit", name, "\0".join(lines).encode())
                while (state := self.ask("poll")) == b"running":
                    pass
            finally:
                if state != b"succeeded":
                    with suppress(EngineError):
                        self.ask("kill")
            return None if state == b"succeeded" else state.decode()

    def close(self) -> None:
        self._child.end()
        self._crew.dismiss()
        with self._asking, suppress(OSError):
            self._replies.close()
            self._requests.close()
