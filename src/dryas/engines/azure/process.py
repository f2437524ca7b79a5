"""The process that computes a worker's tasks, and keeps the blobs that it has read."""

import pickle
import sys
from collections import OrderedDict
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection

from azure.core.exceptions import AzureError

from dryas.engines.azure.account import LARGEST_MESSAGE, Account, Held, Place, Span, describe
from dryas.engines.azure.messages import Result, Task
from dryas.engines.futures import bundles


class _BlobCache:
    """Blobs never change, so a copy stays good. The one that has lain unused longest goes first."""

    def __init__(self, limit: int) -> None:
        self._room = limit
        self._copies: OrderedDict[Span, bytes] = OrderedDict()

    def read(self, place: Place, held: Held) -> bytes:
        if isinstance(held, bytes):
            return held
        if (content := self._copies.pop(held, None)) is None:
            content = place.download(held)
            self._room -= len(content)
        self._copies[held] = content
        while self._room < 0:
            self._room += len(self._copies.popitem(last=False)[1])
        return content


def serve(parent: Connection, memory: int, pool: str) -> None:
    account, cache = Account(pool), _BlobCache(memory)
    place_of = lru_cache(16)(lambda name: Place(account, name))
    with suppress(EOFError, ConnectionError):
        while True:
            name, task = parent.recv()
            try:
                result = _run(place_of(name), task, cache)
            except AzureError as error:
                result = Result(task.serial, [], f"could not move its data ({describe(error)})")
            sys.stdout.flush()
            parent.send(result)


def _run(place: Place, task: Task, cache: _BlobCache) -> Result:
    arguments = pickle.loads(place.download(task.arguments))
    result = bundles.compute(*(pickle.loads(cache.read(place, each)) for each in arguments))
    pickles = [pickle.dumps(each, 5) for each in (result if type(result) is tuple else [result])]
    if sum(map(len, pickles)) + 8 * len(pickles) < LARGEST_MESSAGE - 1024:
        return Result(task.serial, list(pickles))
    spans: list[Held] = list(place.upload(pickles))
    if len(listed := pickle.dumps(spans, 5)) < LARGEST_MESSAGE - 1024:
        return Result(task.serial, spans)
    return Result(task.serial, place.upload([listed])[0])
