import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import smacof

import dryas
from dryas.apps import embed
from tests.programs import dryas_command


def stress(coordinates, distances):
    return np.square(pdist(coordinates) - distances).sum() / np.square(distances).sum()


def neighbours_agree(coordinates, labels):
    _, nearest = KDTree(coordinates).query(coordinates, 2)
    return np.mean(labels[nearest[:, 1]] == labels)


@pytest.fixture
def letters(data):
    return pd.read_csv(data / "points" / "letterdata.csv").to_numpy()[:2000, 1:].astype(float)


@pytest.mark.parametrize("dims", [2, 3])
def test_smacof_does_as_well_as_scikit_learn_from_the_same_start(letters, dims):
    distances, start = pdist(letters[:301]), np.random.default_rng(0).normal(size=(301, dims))
    theirs, _ = smacof(squareform(distances), n_components=dims, init=start, n_init=1)
    ours = embed(squareform(distances), dims=dims, init=start)
    assert ours.kind == "distances"
    assert stress(ours.coordinates, distances) <= stress(theirs, distances)
    assert ours.stress == pytest.approx(stress(ours.coordinates, distances), rel=1e-4)


def test_a_tenth_as_the_sample_comes_near_a_full_fit(letters):
    whole, tenth = (embed(letters, sample=size).coordinates for size in (2000, 200))
    assert stress(tenth, pdist(letters)) < 1.15 * stress(whole, pdist(letters))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_flat_data_keeps_its_distances_at_any_scale(scale):
    rng = np.random.default_rng(0)
    points = scale * (1000 + rng.normal(size=(300, 2)) @ rng.normal(size=(2, 6)))
    assert stress(embed(points, sample=40).coordinates, pdist(points)) < 1e-6


@pytest.mark.parametrize("method", ["mds", "gtm"])
@pytest.mark.parametrize("points", [[[1.0]], [[1, 2]] * 9, [0, 1, 5], [[0, 0], [1, 1], [0, 0]]])
@pytest.mark.filterwarnings("ignore:3 numbers could be the distances")
def test_degenerate_points_get_finite_places(points, method):
    assert np.isfinite(embed(points, method=method, dims=3).coordinates).all()


@pytest.mark.parametrize("dims", [2, 3])
def test_gtm_never_loses_likelihood_and_keeps_the_clusters_of_s1_apart(data, dims):
    result = embed(data / "points" / "s1.txt", method="gtm", sample=500, dims=dims)
    labels = np.loadtxt(data / "points" / "s1.labels0.gz")
    assert len(result.history) > 5
    assert np.diff(result.history).min() >= 0
    middles = [np.median(result.coordinates[labels == each], axis=0) for each in range(1, 16)]
    assert np.mean(KDTree(middles).query(result.coordinates)[1] + 1 == labels) > 0.9


def test_sequences_and_each_form_of_their_matrix_give_one_map(data, tmp_path):
    globins = data / "sequences" / "globins45.fa"
    expected = embed(globins, sample=20)
    assert expected.ids == [row.id for row in dryas.read_fasta(globins)]
    sample = [row for at, row in enumerate(dryas.read_fasta(globins)) if at in expected.sample]
    forms = [dryas.read_fasta(globins), dryas.apps.align(globins, against=sample)]
    for name in "d.npy", "d.tsv", "d.csv", "d.phy":
        dryas.apps.align(globins, output=tmp_path / name)
        forms.append(tmp_path / name)
    for form in forms:
        got = embed(form, sample=20)
        assert got.ids == expected.ids
        np.testing.assert_allclose(got.coordinates, expected.coordinates, atol=1e-3)


def test_from_fasta_to_a_picture_to_clusters(data, write, tmp_path):
    names = ["AluSz.fa", "AluYb9.fa"]
    for name in names:
        records = dryas.read_fasta(data / "sequences" / name).take(100)
        write("".join(f">{i}{len(name)}\n{r.sequence}\n" for i, r in enumerate(records)), name)
    flags = ["--sample", 40, "-o", "map.csv", "--plot", "map.png"]
    done = dryas_command("embed", *names, *flags, cwd=tmp_path)
    assert "200 items, read as sequences; a sample of 40" in done.stderr
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    clusters = dryas.apps.kmeans(tmp_path / "map.csv", 2)
    assert clusters.columns == ("x", "y")
    assert (
        neighbours_agree(pd.read_csv(tmp_path / "map.csv")[["x", "y"]], np.repeat([0, 1], 100))
        > 0.95
    )


def test_each_sequence_knows_its_file(write):
    files = [write(">a\nACGTAC\n>b\nACGTTC\n", "x.fa"), write(">c\nACCTAC\n", "y.fa")]
    result = embed(files)
    assert (result.ids, result.sources.tolist()) == (["a", "b", "c"], [0, 0, 1])


def test_ids_come_from_the_first_column_of_text(write, tmp_path):
    pd.DataFrame({"name": ["=c"], "u": [5.0], "v": [1.0]}).to_parquet(tmp_path / "more.parquet")
    files = [write("u,name,v\n0,a,0\n0,b,2\n"), tmp_path / "more.parquet", write("u,v\n3,3\n", "x")]
    result = embed(files, output=tmp_path / "map.tsv")
    assert (result.ids, result.sources.tolist()) == (["a", "b", "=c", "3"], [0, 0, 1, 2])
    assert pd.read_table(tmp_path / "map.tsv")["id"].tolist() == ["a", "b", "'=c", "3"]


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (["ACGT", "ACGA"], {"method": "gtm"}, "gtm takes points only"),
        (["ACGT", "ACGA"], {"measure": "score"}, "a score is none"),
        (["AAAA", "CCCC"], {"measure": "kimura"}, "a distance is nan"),
        (np.array([[0, 1], [2, 0]]), {"kind": "distances"}, "not symmetric"),
        (np.array([[9, 1], [1, 9]]), {"kind": "distances"}, "the diagonal is not 0"),
        (np.ones((2, 3)), {"kind": "distances"}, "does not fit 2 items"),
        ([[0, 1], [np.nan, 2]], {}, "row 1"),
        (np.zeros((30_000, 1)), {"sample": 30_000}, "at most 20,000"),
        ([1, 2], {"dims": 4}, "dims must be a whole number from 2 to 3"),
        ([1, 2], {"init": [1, 2]}, "init must be"),
    ],
)
def test_bad_input_is_named(items, options, message):
    with pytest.raises(dryas.InputError, match=message):
        embed(items, **options)


@pytest.mark.parametrize("encoding", ["unknown", "hex"])
@pytest.mark.parametrize(("name", "kind"), [("points.csv", None), ("matrix.phy", "distances")])
def test_an_encoding_that_is_not_one_of_text_is_refused(write, name, kind, encoding):
    with pytest.raises(dryas.InputError, match=f"there is no encoding '{encoding}'"):
        embed(write("1\na 0\n", name), kind=kind, encoding=encoding)
