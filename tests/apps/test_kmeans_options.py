"""Weights, scales, directions, the choice of k and new points, beside scikit-learn and NumPy."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler, normalize

import dryas
from dryas.apps import kmeans
from tests.programs import ROOT, dryas_command

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")

TABLES = {
    "points/winequality-white.csv": ("quality", {"sep": ";"}),
    "points/letterdata.csv": ("onpix", {}),
    "tables/cms/Zmumu_Run2011A.csv.gz": ("pt1", {}),
}


def blobs(count=300, dimensions=3, k=4):
    random = np.random.default_rng(0)
    centers = 9 * random.normal(size=(k, dimensions))
    return centers[random.integers(k, size=count)] + random.normal(size=(count, dimensions))


def nudged_start(points, k):
    """scikit-learn's rounding would decide exact ties."""
    random = np.random.default_rng(0)
    return random.choice(points, k, replace=False) + random.normal(0, 1e-3, (k, points.shape[1]))


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("is_weighted", "standardize"), [(True, False), (False, True), (True, True)]
)
def test_real_tables_give_scikit_learns_result(data, name, is_weighted, standardize):
    column, layout = TABLES[name]
    warnings.filterwarnings("ignore", ".*of the variance")
    frame = pd.read_csv(data / name, **layout).select_dtypes("number").astype(float)
    weights = frame.pop(column) if is_weighted else None
    points = frame.to_numpy()
    scaler = StandardScaler(with_mean=standardize, with_std=standardize).fit(points, None, weights)
    start = nudged_start(points, 7)
    theirs = KMeans(7, init=scaler.transform(start)).fit(scaler.transform(points), None, weights)

    ours = kmeans(
        data / name, 7, init=start, standardize=standardize, weights=column if is_weighted else None
    )
    assert ours.columns == tuple(frame)
    np.testing.assert_array_equal(ours.labels, theirs.labels_)
    np.testing.assert_allclose(
        ours.centers, scaler.inverse_transform(theirs.cluster_centers_), rtol=1e-9, atol=1e-11
    )
    assert (ours.inertia, ours.rounds) == (
        pytest.approx(theirs.inertia_, rel=1e-10),
        theirs.n_iter_,
    )


def test_a_weight_counts_as_so_many_rows():
    points, weights = blobs(), np.arange(300) % 4
    options = {"init": points[1:4], "standardize": True, "tol": 0}
    weighted = kmeans(points, weights=weights, **options)
    repeated = kmeans(points.repeat(weights, axis=0), **options)
    np.testing.assert_allclose(weighted.centers, repeated.centers)
    assert weighted.inertia == pytest.approx(repeated.inertia)
    assert weighted.sizes.sum() == 300


@pytest.mark.parametrize("standardize", [False, True])
def test_a_far_point_without_weight_changes_nothing(standardize):
    points = np.random.default_rng(0).normal(size=(1000, 2))
    options = {"init": points[:5], "standardize": standardize}
    expected = kmeans(points, **options)
    got = kmeans(np.vstack([points, [[1e10, 1e10]]]), weights=np.arange(1001) < 1000, **options)
    np.testing.assert_allclose(got.centers, expected.centers)
    assert got.rounds == expected.rounds


@pytest.mark.parametrize("count", [200, 600_000])  # seeded serially, and in parallel
@pytest.mark.parametrize("init", ["kmeans++", "random", [[0, 0], [5, 5], [-900, 0]]])
def test_no_center_goes_to_points_without_weight(count, init):
    points = np.random.default_rng(0).random((count, 2))
    points[::2] += 1000
    result = kmeans(points, 3, init=init, weights=np.arange(count) % 2 / 8, max_iter=3)
    assert ((result.centers > 0) & (result.centers < 1)).all()
    assert result.sizes.all()


@pytest.mark.parametrize(("dtype", "dimensions", "k"), [(np.float64, 3, 4), (np.float32, 200, 50)])
def test_cosine_is_spherical_k_means(dtype, dimensions, k):
    lengths = np.random.default_rng(1).uniform(0.01, 100, (2000, 1))
    points = (blobs(2000, dimensions, k) * lengths).astype(dtype)
    first = kmeans(points, k, metric="cosine", max_iter=0)
    unit, centers = normalize(points.astype(float)), first.centers.astype(float)
    for _ in range(3):
        labels = (unit @ centers.T).argmax(axis=1)
        centers = normalize([unit[labels == cluster].sum(axis=0) for cluster in range(k)])
    result = kmeans(points, k, metric="cosine", max_iter=3, tol=0)
    np.testing.assert_allclose(result.centers, centers, atol=1e-6)
    np.testing.assert_array_equal(result.labels, (unit @ centers.T).argmax(axis=1))
    assert result.inertia == pytest.approx((1 - (unit @ centers.T).max(axis=1)).sum(), rel=1e-4)
    assert result.centers.dtype == dtype
    assert kmeans(points, init=result, max_iter=0).inertia == result.inertia


def test_points_without_a_direction():
    with pytest.raises(dryas.InputError, match=r"row 1 .*no direction"):
        kmeans([[1, 0], [0, 0], [0, 1]], 2, metric="cosine")
    result = kmeans([[1, 0], [0, 0], [0, 1]], 2, metric="cosine", drop_missing=True, init="first")
    assert result.labels.tolist() == [0, -1, 1]
    assert kmeans([[2, 0], [-2, 0]], 1, metric="cosine", init="first").centers.tolist() == [[1, 0]]


def test_one_column_with_nearly_all_the_variance_is_named(data):
    airports, chosen = data / "tables/openflights/airports.dat.gz", "7,8,9"
    with pytest.warns(
        dryas.DryasWarning, match=r"'column9' has 99\.7% of the variance.*--standardize"
    ):
        kmeans(airports, 3, columns=chosen)
    with pytest.warns(dryas.DryasWarning, match="'Event' has 100.0%"):
        kmeans(data / "tables/cms/Zmumu_Run2011A.csv.gz", 3)
    kmeans(airports, 3, columns=chosen, standardize=True)
    kmeans(airports, 3, columns="7,8")
    assert kmeans([[0, 5], [1, 5], [9, 5]], 2, standardize=True).centers[:, 1].tolist() == [5, 5]
    kmeans([[0, 5], [1, 5], [9, 5]], 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_each_k_is_scored_as_scikit_learn_scores_it(metric):
    points = np.vstack([blobs(), [[90, 0, -90]]])  # which ends up alone
    result = kmeans(points, "1-8", metric=metric)
    assert [score.k for score in result.scores] == list(range(1, 9))
    assert np.isnan(result.scores[0].silhouette)
    for k, inertia, silhouette in result.scores[1:]:
        alone = kmeans(points, k, metric=metric)
        assert inertia == alone.inertia
        assert silhouette == pytest.approx(silhouette_score(points, alone.labels, metric=metric))
    best = max(result.scores[1:], key=lambda score: score.silhouette)
    np.testing.assert_array_equal(result.labels, kmeans(points, best.k, metric=metric).labels)


def test_a_range_finds_the_true_k_from_a_sample_and_reads_once(data, monkeypatch):
    monkeypatch.setattr("dryas.apps.clustering.choosing.SAMPLE", 1000)
    points, reads = np.loadtxt(data / "points/s1.txt"), []
    query = dryas.from_numpy(points, partitions=1).map_batches(
        lambda batch: reads.append(len(batch)) or batch, releases_gil=True
    )
    with dryas.engine("serial"):
        kmeans(query, 15)
        once = len(reads)
        result = kmeans(query, range(12, 19), restarts=3)
    assert (len(result.centers), len(reads)) == (15, 2 * once)
    assert result.scores[3].silhouette == pytest.approx(
        silhouette_score(points, result.labels), abs=0.02
    )


def test_a_checkpoint_knows_each_k_and_each_option(tmp_path):
    points, folder = blobs(), tmp_path / "saved"
    first = kmeans(points, [3, 4], checkpoint=folder)
    assert kmeans(points, "3,4", checkpoint=folder).resumed_at == first.rounds
    for option in {"standardize": True}, {"metric": "cosine"}, {"weights": np.arange(300)}:
        with pytest.raises(dryas.DryasError, match="the input"):
            kmeans(points, [3, 4], checkpoint=folder, **option)


@pytest.mark.parametrize("name", ["centers.csv", "centers.tsv.gz", "centers.npy"])
@pytest.mark.parametrize(
    "options", [{}, {"standardize": True}, {"metric": "cosine", "standardize": True}]
)
def test_saved_centers_label_any_number_of_points(tmp_path, name, options):
    frame = pd.DataFrame(blobs() * [1, 2, 3], columns=list("xyz"))
    fitted = kmeans(frame, 6, output=tmp_path / name, **options)
    for rows in slice(0, 1), [7, 7, 7], slice(None):
        for init in tmp_path / name, fitted:
            again = kmeans(
                frame.iloc[rows], init=init, max_iter=0, metric=options.get("metric", "euclidean")
            )
            np.testing.assert_array_equal(again.labels, fitted.labels[rows])
            np.testing.assert_array_equal(again.centers, fitted.centers)


def test_new_points_are_matched_by_name_and_scales_follow_their_centers(tmp_path, write):
    fit, centers = write("x,y\n0,0\n0,900\n1,1000\n1,100\n"), tmp_path / "c.csv"
    new = write("batch,y,note,x\n7,100,,0.9\n", "new.csv")
    kmeans(fit, init=[[0, 0], [1, 0]], standardize=True, output=centers)
    assert kmeans(new, init=centers, max_iter=0, columns="y,x").labels.tolist() == [1]
    new.write_text("batch,y,x\nNA,100,0.9\n7,100,0.9\n")
    assert kmeans(new, init=centers, max_iter=0).labels.tolist() == [1, 1]

    kmeans(fit, init=[[0, 450], [1, 550]], max_iter=0, output=centers)
    assert kmeans(new, init=centers, max_iter=0).labels.tolist() == [0, 0]
    with pytest.warns(dryas.DryasWarning, match="no saved scales"):
        kmeans(new, init=centers, max_iter=0, standardize=True)
    with pytest.warns(dryas.DryasWarning, match="x, y, which are taken for y, z"):
        kmeans(write("y,z\n1,2\n"), init=centers, max_iter=0)


def test_centers_that_may_have_lost_their_scales_get_a_warning():
    points = blobs() * [1, 1, 1000]
    fitted = kmeans(points, 4, standardize=True)
    with pytest.warns(dryas.DryasWarning, match="with its scales beside it"):
        kmeans(points[:1], init=fitted.centers, max_iter=0)


def test_stored_scales_open():
    centers = ROOT / "tests/stored/scales-1/centers.csv"
    result = kmeans(pd.DataFrame({"y": [100, 900], "x": [0.9, 0.1]}), init=centers, max_iter=0)
    assert (result.labels.tolist(), result.scales[0].tolist()) == ([1, 0], [500, 0.5])


def test_the_command_prints_each_k_and_draws_them(tmp_path):
    np.save(tmp_path / "p.npy", blobs())
    done = dryas_command("kmeans", "p.npy", "-k", "2-5", "--plot", "p.svg", cwd=tmp_path)
    result, said = kmeans(blobs(), range(2, 6)), done.stderr.splitlines()
    k, inertia, silhouette = result.scores[len(result.centers) - 2]
    assert f"{k} {inertia:.8g} {silhouette:.4f} best" in [" ".join(line.split()) for line in said]
    assert f"sizes: {', '.join(map(str, np.bincount(result.labels)))}" in said
    for text in "silhouette", "inertia", f"0 ({result.sizes[0]})":
        assert f"<!-- {text} -->" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": None}, "k is missing"),
        ({"k": "3-2"}, "such as 2-20"),
        ({"k": "2-99999999999"}, "up to 1,000"),
        ({"k": "2-4"}, "only 3 points"),
        ({"k": [1, 2], "init": [[1], [2]]}, "settle k"),
        ({"metric": "manhattan"}, "euclidean or cosine"),
        ({"weights": [1, -1, 1]}, "row 1 .*weight is -1"),
        ({"weights": [1, 1, np.nan]}, "row 2 .*weight is nan"),
        ({"weights": [1, 1]}, "3 points, but weights"),
        ({"weights": [0, 0, 1]}, "only 1 points whose weight"),
        ({"weights": "w"}, "no column 'w'"),
        ({"weights": [np.nan] * 3, "drop_missing": True}, "every row"),
        ({"metric": "cosine", "init": [[0], [1]]}, "no direction"),
        ({"table": "t.xlsx"}, "end its name"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(dryas.InputError, match=message):
        kmeans([1, 2, 3], **{"k": 2} | options)
