"""Python's end of the pipes to Java; `java/Wire.java` is the other."""

import pickle
from typing import IO, Any, NamedTuple


class File(NamedTuple):
    """In a task's arguments, the value that this file holds."""

    path: str


class Shuffled(NamedTuple):
    """In a reduce task's arguments, the bundles that these maps sent it, as one."""

    producers: range


class Wire:
    def __init__(self, replies: IO[bytes], requests: IO[bytes]) -> None:
        self._replies, self._requests = replies, requests

    def ask(self, verb: str, name: str = "", content: Any = b"") -> bytes:
        for field in verb.encode(), name.encode(), content:
            self._requests.write(len(field).to_bytes(8))
            self._requests.write(field)
        self._requests.flush()
        return self._read(int.from_bytes(self._read(8)))

    def save(self, path: str, value: Any) -> None:
        self.ask("file write", path, pickle.dumps(value, 5))

    def load(self, path: str) -> Any:
        return pickle.loads(self.ask("file read", path))

    def _read(self, count: int) -> bytes:
        if len(content := self._replies.read(count)) < count:
            raise EOFError
        return content
