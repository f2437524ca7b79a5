"""Threads go on using a value while another packs it for a worker."""

import gc
import pickle
import weakref

import numpy as np
import pytest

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


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "f2", "f8", "c16", "M8[s]", "U2", "i4,f8"])
def test_a_small_array_arrives_as_numpy_itself_would_send_it(dtype, writable):
    whole = np.arange(24).astype(dtype).reshape(2, 3, 4)
    whole.flags.writeable = writable
    for array in (whole, whole.T, whole[:, ::2], whole[:0], whole[1, 2, 3, ...]):
        ours, theirs = unpack(pack(array)), pickle.loads(pickle.dumps(array, 5))
        assert (ours.dtype, ours.shape, ours.strides) == (
            theirs.dtype,
            theirs.shape,
            theirs.strides,
        )
        assert (ours.tobytes(), ours.flags.writeable) == (theirs.tobytes(), theirs.flags.writeable)
