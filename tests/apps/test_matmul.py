import os

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dryas
from dryas.apps import matmul
from tests.programs import dryas_command, python


@pytest.mark.parametrize("seed", range(24))
def test_any_shapes_types_and_layouts_agree_with_numpy(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows, inner, columns = rng.permutation(
        [rng.choice([1, 5, 2100]), rng.choice([0, 2, 7, 33]), 11]
    )
    shapes = [(rows, inner)[seed % 8 in (1, 3) :], (inner, columns)[: 2 - (seed % 8 in (2, 3))]]
    types = rng.choice(["f4", "f4", "f8", ">f8", "i2", "c16"], 2)
    arrays = [
        rng.integers(-9, 9, shape).astype(kind, order=rng.choice(["C", "F"]))
        for shape, kind in zip(shapes, types, strict=True)
    ]
    for name, array in zip("ab", arrays, strict=True):
        np.save(tmp_path / name, array)
    expected, mesh = np.matmul(*arrays), [None, 1, 2, 3, 5][seed % 5]
    from_files = matmul(
        tmp_path / "a.npy", tmp_path / "b.npy", mesh=mesh, output=tmp_path / "c.npy"
    )
    for got in matmul(*arrays, mesh=mesh), from_files, np.load(tmp_path / "c.npy"):
        assert got.shape == expected.shape
        assert (got.dtype == np.float32) == (set(types) == {"f4"})
        np.testing.assert_array_equal(got, expected)


def test_matrices_larger_than_the_limit_stay_on_disk(tmp_path):
    a = np.random.default_rng(0).random((1200, 1200))
    np.save(tmp_path / "a.npy", a)
    source = """
        import dryas, tracemalloc
        with dryas.engine(workers=1, memory="4MB"):
            dryas.apps.matmul([[1]], [[1]])
            tracemalloc.start()
            dryas.apps.matmul("a.npy", "a.npy", mesh=6, output="c.npy")
            print(tracemalloc.get_traced_memory()[1])
    """
    assert int(python(source, cwd=tmp_path)) < a.nbytes / 2
    np.testing.assert_allclose(np.load(tmp_path / "c.npy"), a @ a)


@pytest.mark.parametrize(
    ("second", "flags", "message"),
    [
        ("a.npy", [], "3 columns do not match 2 rows"),
        ("short.npy", [], "short.npy is cut short"),
        ("text.npy", [], "text.npy is not a .npy file"),
        ("b.npy", ["--mesh", 0], "mesh must be a whole number"),
        ("b.npy", ["-o", "a.npy"], "is also an input"),
        ("b.npy", ["-o", "c.csv"], "end its name in .npy"),
    ],
)
def test_bad_input_is_refused_before_any_work(write, tmp_path, second, flags, message):
    np.save(tmp_path / "a.npy", np.ones((2, 3)))
    np.save(tmp_path / "b.npy", np.ones((3, 2)))
    write((tmp_path / "b.npy").read_bytes()[:-8], "short.npy")
    write("1,2\n", "text.npy")
    done = dryas_command("matmul", "a.npy", second, "-o", "c.npy", *flags, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert len(os.listdir(tmp_path)) == 4


def test_the_command(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3, dtype=np.float32) * 2)
    done = dryas_command("matmul", "a.npy", "a.npy", "-o", "c.npy", cwd=tmp_path)
    assert done.stderr == "wrote c.npy: 3 × 3, float32\n"
    assert np.load(tmp_path / "c.npy").tolist() == (4 * np.eye(3)).tolist()


def test_three_dimensions_are_refused():
    with pytest.raises(dryas.InputError, match="give a dense matrix"):
        matmul(np.ones((2, 2, 2)), np.ones((2, 2)))


def test_a_product_too_large_for_memory_asks_for_an_output():
    column = np.broadcast_to(1.0, (10**8, 1))
    with pytest.raises(dryas.InputError, match="does not fit in memory; give an output"):
        matmul(column, column.T)


def test_a_mesh_with_more_steps_than_a_loop_keeps_of_its_history():
    a, b = np.random.default_rng(0).integers(0, 9, (2, 34, 34))
    with dryas.engine("serial"):
        assert (matmul(a, b, mesh=34) == a @ b).all()


def test_frames_and_sparse_matrices_are_multiplied_as_what_they_are():
    frame = pd.DataFrame([[1, 2], [3, 4]], list("xy"), list("xy"))
    for each in frame, scipy.sparse.csr_array(frame):
        assert matmul(each, each).tolist() == [[7, 10], [15, 22]]
    for right, message in [
        (frame[::-1], "same labels in different orders"),
        (frame.x[::-1], "same labels in different orders"),
        (pd.DataFrame({"id": [1, 2], "x": [3, 4]}), "'id' of the right matrix labels its rows"),
        (frame.to_dict(), "is a dict"),
    ]:
        with pytest.raises(dryas.InputError, match=message):
            matmul(frame, right)
