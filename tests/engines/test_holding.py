"""A producer's shares are one buffer, in memory or on disk."""

import gc
import os

import numpy as np
import pytest

from dryas.runtime.holding.parcel import bale_of
from dryas.runtime.holding.shares import Shares
from dryas.system.scratch import Scratch


@pytest.fixture
def scratch(tmp_path):
    yield (made := Scratch(tmp_path))
    made.remove()


@pytest.mark.parametrize("length", [3, 5_000, 50_000])
@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("spills", [False, True])
def test_shares_come_back_whole_and_aligned(scratch, length, is_packed, spills):
    sent = {to: ["x" * to, np.arange(length + to)] for to in (9, 2, 700)}
    shares = Shares(bale_of(sent, scratch.path) if is_packed else sent)
    if spills:
        shares.spill(scratch)
    assert len(os.listdir(scratch.path)) == (spills or (is_packed and length == 50_000))
    assert sorted(shares) == [2, 9, 700]
    assert not any(to in shares for to in (0, 3, 701))
    for to, (text, array) in sent.items():
        got_text, got = shares[to].value()
        assert (got_text, got.tolist(), got.flags.aligned) == (text, array.tolist(), True)


def test_the_file_goes_with_its_last_reader(scratch):
    shares = Shares({0: "a", 1: "b"})
    shares.spill(scratch)
    slot = shares[1]
    del shares
    gc.collect()
    assert slot.value() == "b"
    del slot
    assert os.listdir(scratch.path) == []
