import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

import dryas
from dryas.apps import kmeans


def matched(centers, truth):
    """Each true center is the nearest of one found center, and the other way round."""
    distances = np.square(centers[:, None] - truth).sum(axis=2)
    return len(set(distances.argmin(axis=0))) == len(set(distances.argmin(axis=1))) == len(truth)


@pytest.mark.parametrize("name", ["s1", "s3", "a1", "unbalance"])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_every_true_cluster_is_found(data, name, seed):
    truth = np.loadtxt(data / "points" / f"{name}-gt.txt")
    result = kmeans(data / "points" / f"{name}.txt", len(truth), restarts=10, seed=seed)
    assert matched(result.centers, truth)


@pytest.mark.parametrize(
    ("name", "k", "load"),
    [
        ("s3.txt", 15, np.loadtxt),
        ("birch1.txt.gz", 100, np.loadtxt),
        ("winequality-white.csv", 7, lambda path: np.loadtxt(path, delimiter=";", skiprows=1)),
        ("letterdata.csv", 26, lambda path: pd.read_csv(path).iloc[:, 1:].to_numpy(float)),
    ],
)
def test_from_the_same_start_it_matches_scikit_learn(data, name, k, load):
    points = load(data / "points" / name)
    random = np.random.default_rng(0)  # a nudge, as scikit-learn's rounding decides exact ties
    start = random.choice(points, k, replace=False) + random.normal(0, 1e-3, (k, points.shape[1]))
    theirs = KMeans(k, init=start, n_init=1).fit(points)
    ours = kmeans(data / "points" / name, k, init=start)
    np.testing.assert_allclose(ours.centers, theirs.cluster_centers_, rtol=1e-9)
    np.testing.assert_array_equal(ours.labels, theirs.labels_)
    assert (ours.rounds, ours.converged) == (theirs.n_iter_, True)
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-10)


def test_the_same_bits_on_one_two_and_three_workers(data):
    def run(workers):
        with dryas.engine(workers=workers):
            result = kmeans(data / "points" / "birch1.txt.gz", 250)  # which takes two partitions
            words = dryas.read_text(data / "text").flat_map(str.split).group_by(str.lower)
            counts = words.map(lambda g: (g.key, g.count())).collect()
        return result.centers.tobytes(), result.labels.tobytes(), result.inertia, counts

    assert run(1) == run(2) == run(3)


def test_parallel_seeding_finds_small_clusters_among_large_ones():
    random = np.random.default_rng(0)
    truth = 400 * random.normal(size=(12, 4))
    points = np.repeat(truth, [150_000] * 2 + [300] * 10, axis=0)
    assert matched(kmeans(points + random.normal(size=points.shape), 12).centers, truth)


def test_data_far_from_the_origin():
    result = kmeans(np.float32(1e6) + np.float32([0, 1, 10, 11]), 2)
    assert sorted(result.centers.ravel() - 1e6) == [0.5, 10.5]
    assert (result.inertia, result.centers.dtype) == (1.0, np.float32)


@pytest.mark.parametrize("init", ["kmeans++", "first"])
def test_too_few_distinct_points_warn(init):
    with pytest.warns(dryas.DryasWarning, match="only 2 distinct points"):
        result = kmeans([0.1, 0.1, 1, 1], 3, init=init)
    assert result.centers[result.labels].ravel().tolist() == [0.1, 0.1, 1, 1]
    assert result.inertia == 0
    assert np.isfinite(result.centers).all()


def test_an_empty_cluster_takes_the_farthest_point():
    points = np.array([[0.0], [1], [2], [9], [20], [21]])
    start = np.array([[1.0], [20], [1000]])
    ours = kmeans(points, 3, init=start)
    assert ours.centers.ravel().tolist() == [1, 20.5, 9]
    np.testing.assert_allclose(
        ours.centers, KMeans(3, init=start, n_init=1).fit(points).cluster_centers_
    )


def test_repeated_first_points_still_fill_every_cluster():
    result = kmeans([0, 0, 0, 0, 5, 9, 9, 14], 4, init="first")
    assert sorted(result.centers.ravel()) == [0, 5, 9, 14]


def test_it_says_why_it_stopped():
    points = np.random.default_rng(0).random((3000, 2))
    limited, exact = kmeans(points, 9, max_iter=2), kmeans(points, 9, tol=0)
    assert (limited.rounds, limited.converged, exact.converged) == (2, False, True)
    means = [points[exact.labels == cluster].mean(axis=0) for cluster in range(9)]
    np.testing.assert_allclose(exact.centers, means, rtol=1e-12)


def test_the_seed_is_fixed_and_restarts_keep_the_best():
    points = np.random.default_rng(0).random((2000, 2))
    first = kmeans(points, 30).inertia
    assert kmeans(points, 30).inertia == first != kmeans(points, 30, seed=1).inertia
    assert kmeans(points, 30, restarts=12).inertia < first


def test_arrays_frames_queries_and_files_agree(tmp_path):
    points = np.random.default_rng(0).integers(99, size=(500, 3))
    frame = pd.DataFrame(points, columns=["a", "b", "c"])
    frame.assign(name="n").to_csv(tmp_path / "p.csv", index=False)
    table = dryas.read_csv(tmp_path / "p.csv")
    expected = kmeans(points.astype(float), 4).centers
    for source in (
        *(points, np.asfortranarray(points), points.tolist(), frame, tmp_path / "p.csv"),
        *(table, table.filter(bool), dryas.from_numpy(points).map(tuple)),
    ):
        np.testing.assert_array_equal(kmeans(source, 4).centers, expected)


def test_written_centers_are_a_start_matched_by_name(tmp_path, write):
    first = kmeans(write("x,y\n0,1\n2,3\n10,30\n"), 2, output=tmp_path / "centers.csv")
    swapped = write("y,x\n1,0\n3,2\n30,10\n", "swapped.csv")
    again = kmeans(swapped, 2, init=tmp_path / "centers.csv", max_iter=0)
    np.testing.assert_array_equal(again.centers, first.centers[:, ::-1])


def test_a_column_name_stays_text_in_a_spreadsheet_and_a_plot(tmp_path, write):
    kmeans(write("=1+1,$\\x$\n0,1\n"), 1, output=tmp_path / "c.csv", plot=tmp_path / "p.svg")
    assert (tmp_path / "c.csv").read_text() == "'=1+1,$\\x$\n0.0,1.0\n"


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([1, 2], {"k": 3}, "only 2 points"),
        ([1, 2], {"k": 0}, "k must be"),
        ([1, 2], {"k": 1, "tol": -1}, "tol must be"),
        ([1, 2], {"k": 1, "init": "forgy"}, "init must be"),
        ([1, 2], {"k": 2, "init": [[1, 2]]}, "1 centers of 2 coordinates"),
        ([1, 2], {"k": 1, "init": "first", "restarts": 2}, "same start"),
        ([[1, 2], [3]], {"k": 1}, "differ in length"),
        ([], {"k": 1}, "shape"),
        ([1e200, -1e200], {"k": 1}, "too far apart"),
        ([0, np.nan, 1], {"k": 2}, r"row 1 \(counting from 0\).*NaN"),
        (np.ma.array([1, 2], mask=[0, 1]), {"k": 1}, "row 1"),
    ],
)
def test_bad_requests_are_refused(points, options, message):
    with pytest.raises(dryas.InputError, match=message):
        kmeans(points, **options)
