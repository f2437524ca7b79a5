"""Data of any stated size that takes no memory: all of it is views of one untouched mapping."""

import mmap
import pickle
from collections import ChainMap
from functools import cache

import numpy as np

import dryas
from dryas.plan.nodes import Scan
from dryas.runtime.shipping import Pickler

MB, GB, TB = 1 << 20, 1 << 30, 1 << 40


@cache
def _nothing():
    return memoryview(mmap.mmap(-1, 512 * MB))


def zeros(length, dtype=np.float64):
    return np.frombuffer(_nothing(), dtype, length)


class Ballast(bytes):
    """A value that is heavy to the planner and between processes, and light when it is spilled."""

    def __new__(cls, nbytes):
        made = super().__new__(cls)
        made.nbytes = nbytes
        return made

    def __len__(self):
        return self.nbytes

    def __reduce_ex__(self, protocol):
        return Ballast, (self.nbytes,)


def give_ballast_its_weight(patch):
    def reduced(ballast):
        return _ballast_of, (pickle.PickleBuffer(_nothing()[: ballast.nbytes]),)

    patch.setattr(Pickler, "dispatch_table", ChainMap({Ballast: reduced}, Pickler.dispatch_table))


def _ballast_of(buffer):
    return Ballast(memoryview(buffer).nbytes)


def source(nbytes, partitions, batch_of):
    """As a file of this size would be read: `batch_of(partition)` runs in the task."""
    return dryas.Query(Scan("stand-in", range(partitions), _Reader(batch_of), nbytes=nbytes))


class _Reader:
    def __init__(self, batch_of):
        self._batch_of = batch_of

    def __call__(self, partition):
        return [self._batch_of(partition)]
