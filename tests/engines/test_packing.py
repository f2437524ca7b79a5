"""Threads go on using a value while another packs it for a worker."""

import gc
import weakref

import numpy as np

from dryas.columns.batches import Keyed
from dryas.columns.kinds import Numbers, Objects
from dryas.columns.records import Records
from dryas.operators.join import Index
from dryas.runtime.shipping import pack, unpack


class Interrupting:
    """Acts in the middle of the packing, as another thread may."""

    def __reduce__(self):
        self.act()
        return str, ("record",)


def test_an_index_that_is_first_used_while_it_is_packed_arrives_whole():
    record = Interrupting()
    index = Index([Keyed(Records.of_tuples(Numbers(np.array([7, 7])), Objects([record] * 2)))])
    record.act = lambda: index.offsets
    arrived = unpack(pack(index))
    assert list(arrived.records) == ["record"] * 2
    assert arrived.numbers_of(Numbers(np.array([7, 8]))).tolist() == [0, -1]


def test_packing_a_record_does_not_keep_its_class_alive():
    class Local:
        pass

    pack(Local())
    alive = weakref.ref(Local)
    del Local
    gc.collect()
    assert alive() is None
