import numpy as np
import pytest

import dryas

VALUES = np.random.default_rng(0).normal(size=3000)


@pytest.mark.parametrize("values", [VALUES, VALUES.astype("f4"), (VALUES * 9).astype(int), [2], []])
@pytest.mark.parametrize(
    ("bins", "span"), [(10, None), (7, (-1, 2)), ([-3, 0, 0.5, 9], None), ("auto", None)]
)
def test_histogram_equals_numpys(values, bins, span):
    source = dryas.from_numpy if isinstance(values, np.ndarray) else dryas.from_iterable
    actual = source(values, partitions=5).histogram(bins, range=span)
    for ours, theirs in zip(actual, np.histogram(values, bins, span), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("zeros", [[0.0, -0.0], [-0.0, 0.0]])
def test_an_edge_at_zeros_of_both_signs_is_positive(zeros):
    _, edges = dryas.from_numpy(np.array([-2.0, *zeros])).histogram(2)
    assert repr(edges.tolist()) == "[-2.0, -1.0, 0.0]"


def test_histogram_refuses_what_numpy_refuses():
    with pytest.raises(ValueError, match="not finite"):
        dryas.from_iterable([1.0, float("nan")]).histogram()
    with pytest.raises(TypeError, match="filter out None"):
        dryas.from_iterable([1.0, None]).histogram()
