"""A storage account, and one driver's place in it: two queues and a container."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeAlias

from azure.core.exceptions import AzureError, ResourceExistsError, ResourceNotFoundError
from azure.storage.blob import BlobServiceClient
from azure.storage.queue import QueueServiceClient

from dryas.errors import EngineError, InputError

VARIABLE = "AZURE_STORAGE_CONNECTION_STRING"
LARGEST_MESSAGE = 45 << 10  # bytes; in base64 a queue takes 64 KiB
_ABANDONED_SECONDS = 3600
# By default the SDK waits 15 s before it tries again.
_RETRIES: Any = {
    "retry_total": 4,
    "initial_backoff": 0,
    "increment_base": 2,
    "random_jitter_range": 0,
}
# The SDK has 20 s for each write to a socket. It writes a body of bytes at once, but a stream in
# small pieces, so that only a link that has stalled runs out of time. These make it send all but
# small blobs as streams, in blocks. A request that fails repeats one block, in either direction.
_BLOCK = 4 << 20
_TRANSFERS: Any = {
    "max_single_put_size": 64 << 10,
    "min_large_block_upload_threshold": 1,
    "max_block_size": _BLOCK,
    "max_single_get_size": _BLOCK,
    "max_chunk_get_size": _BLOCK,
}


class Span(NamedTuple):
    """A pickle that lies in a blob."""

    blob: str
    start: int
    length: int


Held: TypeAlias = Span | bytes  # a pickle: in a blob, or if it is small, itself


class Account:
    def __init__(self, pool: str | None, connection: str = "") -> None:
        pool = pool or os.environ.get("DRYAS_POOL") or "default"
        if not re.fullmatch(r"[a-z0-9]{1,24}", pool):
            raise InputError(f"a pool's name is 1 to 24 small letters and digits, not {pool!r}")
        if not (connection := connection or os.environ.get(VARIABLE, "").strip()):
            raise InputError(f"the azure engine needs a storage account; set {VARIABLE}")
        try:
            self.queues = QueueServiceClient.from_connection_string(connection, **_RETRIES)
            self.blobs = BlobServiceClient.from_connection_string(
                connection, **_RETRIES, **_TRANSFERS
            )
        except (ValueError, KeyError):
            raise InputError(f"{VARIABLE} is malformed; copy it from the account's keys") from None
        self.pool, self.prefix = pool, f"dryas-{pool}-"
        self._connection = connection

    def __reduce__(self) -> tuple[Any, ...]:
        """For the guardian, whose environment may be older."""
        return Account, (self.pool, self._connection)

    def places(self) -> dict[str, float]:
        """The names of the pool's places, each with the time at which its driver was last heard."""
        return {
            queue.name.removesuffix("-tasks"): float((queue.metadata or {}).get("alive", 0))
            for queue in self.queues.list_queues(self.prefix, include_metadata=True)
            if queue.name.endswith("-tasks")
        }

    def sweep(self) -> None:
        """Remove what killed drivers left."""
        for name, alive in self.places().items():
            if alive < time.time() - _ABANDONED_SECONDS:
                self.remove(name)

    def remove(self, place: str) -> None:
        with reaching_azure():
            Place(self, place).remove()


class Place:
    def __init__(self, account: Account, name: str) -> None:
        self.name = name
        self.tasks = account.queues.get_queue_client(f"{name}-tasks")
        self.results = account.queues.get_queue_client(f"{name}-results")
        self.container = account.blobs.get_container_client(name)

    def create(self) -> None:
        # The task queue comes first and goes last, so that a sweep finds whatever is left.
        self.tasks.create_queue(metadata=_alive())
        self.results.create_queue()
        self.container.create_container()

    def keep_alive(self) -> None:
        self.tasks.set_queue_metadata(_alive())

    def remove(self) -> None:
        for delete in (
            self.container.delete_container,
            self.results.delete_queue,
            self.tasks.delete_queue,
        ):
            with suppress(ResourceNotFoundError, ResourceExistsError):  # another sweep is at it
                delete()

    def upload(self, pickles: list[bytes]) -> list[Span]:
        blob, spans = os.urandom(16).hex(), [Span("", 0, 0)]
        self.container.upload_blob(blob, b"".join(pickles), overwrite=True)
        for each in pickles:
            spans.append(Span(blob, spans[-1].start + spans[-1].length, len(each)))
        return spans[1:]

    def download(self, held: Held) -> bytes:
        if isinstance(held, bytes):
            return held
        return bytes(self.container.download_blob(*held).readall())


def describe(error: AzureError) -> str:
    """Not its own words, which may quote a signed URL."""
    code = getattr(error, "error_code", None)
    return str(getattr(code, "value", code) or type(error).__name__)


@contextmanager
def reaching_azure() -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        raise EngineError(
            f"Azure Storage failed a request ({describe(error)}); check the network and {VARIABLE}"
        ) from None


def _alive() -> dict[str, str]:
    return {"alive": str(int(time.time()))}
