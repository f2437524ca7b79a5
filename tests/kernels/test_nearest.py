import platform

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dryas.columns.large import frozen
from dryas.kernels import integer_products
from dryas.kernels.bounds import bounded_totals
from dryas.kernels.nearest import codebook, nearest
from dryas.kernels.totals import cluster_totals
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
    sizes = [1, 63, 65, 3001], [1, 2, 3, 4, 7, 16, 33], [1, 5, 38]
    check_against_the_definition(random, *map(random.choice, sizes), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(30))
def test_the_sieve_changes_no_label(seed, dtype):
    random = np.random.default_rng(seed)
    sizes = [1, 17, 700], [65, 67, 128], [128, 131]
    check_against_the_definition(random, *map(random.choice, sizes), dtype)


@pytest.mark.skipif(not integer_products.IS_AVAILABLE, reason="this CPU has no sieve")
def test_the_sieve_allows_for_roundings_that_all_go_one_way():
    """On its grid the point is 0 but for one coordinate, and nearer to the wrong center."""
    centers = np.zeros((128, 64))
    centers[0, 1:], centers[1, 1:], centers[2:, 0] = -1, 1.001, -1000 - np.arange(126)
    points = np.full((1, 64), 0.49, np.float32)
    points[0, 0], points.flags.writeable = 127, False
    book = codebook(centers, np.zeros(64, np.float32))
    assert book.sieve is not None
    assert nearest(points, book)[0] == by_definition(points, centers)[0] == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(30))
def test_the_grid_changes_no_label(seed, dtype):
    random = np.random.default_rng(seed)
    sizes = [1, 65, 3001], [8, 9, 16, 19], [13, 16, 64, 300]
    check_against_the_definition(random, *map(random.choice, sizes), dtype)


@pytest.mark.skipif(not integer_products.IS_AVAILABLE, reason="this CPU has no grid")
@pytest.mark.parametrize("first", [0, 40_000])
def test_the_grid_allows_for_one_sided_rounding_and_for_points_beyond_it(first):
    """On a grid of whole numbers the first point is nearer to center 0, and the second wraps."""
    centers = np.zeros((16, 17))
    centers[0, 1:], centers[1, 1:], centers[2:, 0] = -2000, 2000.4, -8192
    points = np.full((1, 17), 0.49, np.float32)
    points[0, 0], points.flags.writeable = first, False
    book = codebook(centers, np.zeros(17, np.float32))
    assert book.grid.scale == pytest.approx(1, rel=1e-9)
    assert nearest(points, book)[0] == by_definition(points, centers)[0] == 1


def check_against_the_definition(random, n, d, k, dtype):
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

    masses, expected = frozen(random.random(n)), np.zeros((k, d + 1))
    rows = np.c_[points.astype(np.float64) - origin, np.ones(n)]
    np.add.at(expected, labels, rows * masses[:, None])
    np.testing.assert_array_equal(cluster_totals(points, book, masses), expected)


def moves(random, centers, points):
    """Steps as Lloyd's are, of all the centers or a few; rests; and jumps, near and far."""
    scale = np.abs(centers - centers[0]).mean(axis=0)
    for _ in range(14):
        centers, chosen = centers.copy(), random.random(len(centers)) < random.choice([0, 0.1, 1])
        size = random.choice([1e-9, 1e-3, 0.03, 0.3])
        centers[chosen] += (size * scale * random.normal(size=centers.shape))[chosen]
        if random.random() < 0.2:
            centers[random.integers(len(centers))] = points[random.integers(len(points))]
        yield centers
    yield np.vstack([centers[1:], np.full_like(centers[0], 1e200)])
    yield centers
    yield np.vstack([centers[:-1], np.full_like(centers[0], np.nan)])
    yield centers


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(35))
def test_bounds_change_no_label_and_no_bit_of_a_sum(seed, dtype):
    random = np.random.default_rng(seed)
    shapes = [
        (5000, 1, 9),
        (5000, 2, 60),
        (3001, 3, 1),
        (3001, 5, 38),
        (700, 19, 7),
        (2000, 11, 40),
        (300, 70, 130),
    ]
    n, d, k = shapes[seed % len(shapes)]
    points, bounds = frozen(awkward_points(random, n, d, dtype)), None
    masses = frozen(random.random(n)) if d == 5 and dtype is np.float64 else None
    start = points[random.integers(n, size=k)].astype(np.float64)
    for centers in moves(random, start, points):
        book = codebook(centers, points[0])
        totals, bounds = bounded_totals(points, book, masses, bounds)
        with np.errstate(over="ignore"):
            expected, _ = by_definition(points, np.nan_to_num(centers, nan=np.inf))
        np.testing.assert_array_equal(bounds.labels, expected)
        np.testing.assert_array_equal(totals, cluster_totals(points, book, masses))


@pytest.mark.parametrize(("d", "k"), [(2, 60), (19, 7), (11, 40), (70, 130)])
def test_a_gap_is_nearly_the_true_one_and_never_more(d, k):
    random = np.random.default_rng(0)
    centers = 3 * random.normal(size=(k, d))
    points = frozen(centers[random.integers(k, size=900)] + random.normal(size=(900, d)))
    _, bounds = bounded_totals(points, codebook(centers, np.zeros(d)), None, None)
    own, second = np.sort(cdist(points, centers))[:, :2].T
    shares = bounds.gaps[:900] / (second - own)
    assert shares.max() < 1
    assert np.median(shares) > 0.8


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it narrows an x86 CPU")
def test_narrower_vectors_give_the_same_bits():
    source = """
        import zlib, numpy as np, dryas
        from dryas.kernels.simd import VECTOR_BYTES
        points = np.random.default_rng(0).normal(size=(9000, 7))
        results = [dryas.apps.kmeans(points.astype(t), 21, max_iter=9) for t in ("f4", "f8")]
        wide = np.random.default_rng(0).normal(size=(2000, 70)).astype("f4")
        results += [dryas.apps.kmeans(wide[:, :d], 130, max_iter=4) for d in (11, 70)]
        bits = [(zlib.crc32(r.centers), zlib.crc32(r.labels), r.inertia) for r in results]
        print(VECTOR_BYTES, bits)
    """
    _, expected = python(source).split(" ", 1)
    assert python(source, NUMBA_CPU_NAME="generic") == f"32 {expected}"
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    assert python(source, **avx2) == f"64 {expected}"
