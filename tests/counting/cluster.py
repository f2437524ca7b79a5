"""The scheduler of Ray, Dask and Azure on any number of workers, all in this process, and counted.

    with dryas.engine("cluster", size=1000) as engine:
        ...
        counts = engine.counted()

Only the cluster is replaced. It runs each task as it is submitted, and keeps what that returns for
as long as the driver has a reference to it.
"""

import io
import pickle
import time
from dataclasses import dataclass

from dryas.engines.futures import bundles
from dryas.engines.futures.engine import FuturesEngine

REFERENCE = bytes(28)  # as long as one of Ray's


@dataclass
class Counts:
    driver_bytes: int = 0  # that it has sent and received
    driver_messages: int = 0
    driver_seconds: float = 0  # of CPU, the planner's and the caller's too
    objects: int = 0  # to which the driver has held a reference
    relays: int = 0
    largest_task: int = 0  # bytes that one task took in, or gave out


class ClusterEngine(FuturesEngine):
    """Each worker has a machine of its own, with `memory` as its limit."""

    def __init__(self, settings, *, size=3):
        super().__init__(_Cluster(size), settings.emit, settings)
        self.workers_on_a_machine = 1

    def counted(self):
        """Since the last call."""
        return self._cluster.counted()


class _Reference:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class _Scales(pickle.Pickler):
    def persistent_id(self, value):
        return REFERENCE if type(value) is _Reference else None


def _size_on_the_wire(value):
    stream, arrays = io.BytesIO(), []
    _Scales(stream, 5, buffer_callback=arrays.append).dump(value)
    return stream.tell() + sum(array.raw().nbytes for array in arrays)


def _bytes_in_bundles(values):
    return sum(each.__sizeof__() for each in values if isinstance(each, bundles.Bundle))


class _Cluster:
    def __init__(self, size):
        self._size = size
        self._counts, self._started = Counts(), time.process_time()

    def counted(self):
        counts, now = self._counts, time.process_time()
        counts.driver_seconds += now - self._started
        self._counts, self._started = Counts(), now
        return counts

    def count_workers(self):
        return self._size

    def put(self, value):
        self._carry(value)
        self._counts.objects += 1
        return _Reference(value)

    def submit(self, arguments, outputs, *, anywhere):
        counts, started = self._counts, time.process_time()
        self._carry(arguments)
        values = [each.value if type(each) is _Reference else each for each in arguments]
        result = bundles.compute(*values)
        results = result if outputs > 1 else [result]
        assert len(results) == outputs
        counts.objects += outputs
        counts.relays += values[1] is None
        counts.largest_task = max(counts.largest_task, *map(_bytes_in_bundles, (values, results)))
        counts.driver_seconds -= time.process_time() - started
        return list(map(_Reference, results))

    def fetch(self, ref):
        self._carry(ref.value)
        return ref.value

    def wait(self, refs, seconds):
        return [True] * len(refs)

    def cancel(self, refs):
        pass

    def close(self):
        pass

    def _carry(self, message):
        self._counts.driver_messages += 1
        self._counts.driver_bytes += _size_on_the_wire(message)
