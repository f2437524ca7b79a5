import numpy as np
import pytest

from dryas.columns import sort_order
from dryas.columns.large import kernels


@pytest.mark.parametrize("bits", [0, 1, 9, 10, 32, 46, 64])
def test_it_agrees_with_numpy(monkeypatch, bits):
    monkeypatch.setattr(sort_order, "_numpy_sorts_slowly", lambda: True)
    monkeypatch.setattr(kernels, "patience", 0)
    values = np.random.default_rng(bits).integers(0, 2**bits, 70_000, np.uint64)
    assert np.array_equal(sort_order.stable_argsort(values), np.argsort(values, kind="stable"))
    for each in values, values.astype(np.uint32):
        assert np.array_equal(sort_order.sort_unsigned(each.copy()), np.sort(each))
