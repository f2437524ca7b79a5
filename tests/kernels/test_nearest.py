import platform

import numpy as np
import pytest

from dryas.kernels.nearest import cluster_totals, codebook, nearest
from tests.programs import python


def by_definition(points, centers):
    distances = np.zeros((len(points), len(centers)))
    for x, c in zip(points.T.astype(np.float64), centers.T, strict=True):
        distances += (x[:, None] - c) ** 2
    return distances.argmin(axis=1), distances.min(axis=1)


def awkward_points(random, n, d, dtype):
    """Near ties, exact ties, far offsets, mixed scales, and values that overflow when squared."""
    cloud = random.normal(size=(n, d))
    return [
        cloud,
        np.round(cloud),
        cloud + 1e6,
        cloud + 1e5 * random.integers(3, size=(n, 1)),
        cloud * 1e-22,
        cloud * 1e19,
        cloud * 10.0 ** random.integers(-6, 6, size=d),
    ][random.integers(7)].astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(40))
def test_labels_are_those_of_the_definition(seed, dtype):
    random = np.random.default_rng(seed)
    n, d, k = (
        random.choice(sizes) for sizes in ([1, 63, 65, 3001], [1, 2, 3, 4, 7, 33], [1, 5, 38])
    )
    points = awkward_points(random, n, d, dtype)
    centers = points[random.integers(n, size=k)].astype(np.float64)
    points[::3] = (centers[random.integers(k, size=n)] + centers[-1])[::3] / 2  # on a border
    points.flags.writeable = False
    origin = centers[0].astype(dtype)
    book = codebook(centers, origin)

    labels, distances = nearest(points, book)
    expected_labels, expected_distances = by_definition(points, centers)
    np.testing.assert_array_equal(labels, expected_labels)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-13)

    expected = np.zeros((k, d + 1))
    np.add.at(expected, labels, np.c_[points.astype(np.float64) - origin, np.ones(n)])
    np.testing.assert_array_equal(cluster_totals(points, book), expected)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 CPU")
def test_narrower_vectors_give_the_same_bits():
    source = """
        import zlib, numpy as np, dryas
        from dryas.kernels.simd import VECTOR_BYTES
        points = np.random.default_rng(0).normal(size=(9000, 7))
        results = [dryas.apps.kmeans(points.astype(t), 21, max_iter=9) for t in ("f4", "f8")]
        bits = [(zlib.crc32(r.centers), zlib.crc32(r.labels), r.inertia) for r in results]
        print(VECTOR_BYTES, bits)
    """
    _, expected = python(source).split(" ", 1)
    assert python(source, NUMBA_CPU_NAME="generic") == f"32 {expected}"
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    assert python(source, **avx2) == f"64 {expected}"
