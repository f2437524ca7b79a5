import os
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dryas
from dryas.apps import matmul
from dryas.apps.matrices import fox
from dryas.apps.matrices.mesh import Mesh, default_mesh
from dryas.apps.matrices.operands import operand
from dryas.apps.matrices.products import Terms
from dryas.apps.matrices.results import Delivery, InMemory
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


LAYOUTS = [
    lambda x: x,
    np.asfortranarray,
    lambda x: x.repeat(2, 1)[:, ::2],
    lambda x: np.asfortranarray(x)[::-1],
    lambda x: np.broadcast_to(x[0], x.shape),
    lambda x: np.frombuffer(b" " + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
]


@pytest.mark.parametrize("seed", range(36))
def test_blocks_that_travel_step_by_step_give_the_bits_of_those_that_stay(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype("fdD"[seed // 2 % 3])
    rows, inner, columns = rng.permutation([rng.choice([1, 5, 300]), rng.choice([3, 290]), 280])
    a = LAYOUTS[seed % 6](rng.normal(size=(rows, inner)).astype(dtype))
    b = a.T if seed > 29 else LAYOUTS[seed // 6](rng.normal(size=(inner, columns)).astype(dtype))
    mesh = Mesh(*map(int, rng.integers(1, [4, 4, 4, 3])))
    # The last mesh has more steps than a loop keeps of its history.
    mesh = Mesh(1, 2, 34) if seed == 35 else mesh
    blocks = (
        operand(a, "left").blocks(mesh.rows, mesh.layers * mesh.steps, dtype),
        operand(b, "right").blocks(mesh.layers * mesh.steps, mesh.columns, dtype),
    )
    with dryas.engine("serial"):
        moved = fox.step_by_step(*fox.on_mesh(*pickle.loads(pickle.dumps(blocks)), mesh), mesh)
        here, there = (
            fox.each(terms, Terms.total).collect()
            for terms in (fox.all_steps_at_once(*blocks, mesh), moved)
        )
    assert [each.tobytes() for each in here] == [each.tobytes() for each in there]
    sums = [sum(here[at : at + mesh.layers]) for at in range(0, mesh.places, mesh.layers)]
    whole = np.block([sums[at : at + mesh.columns] for at in range(0, len(sums), mesh.columns)])
    np.testing.assert_allclose(whole, a @ b, atol=5000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(3, 1_500_000, 2), (1_500_000, 3, 2), (2, 3, 1_500_000)])
def test_a_long_product_is_cut_along_its_length(shape, tmp_path):
    mesh = default_mesh(*shape)
    assert [each > 1 for each in (mesh.rows, mesh.layers, mesh.columns)] == [n > 3 for n in shape]
    a, b = (
        np.random.default_rng(0).integers(9, size=n, dtype="i1") for n in (shape[:2], shape[1:])
    )
    for output in None, tmp_path / "c.npy":
        assert np.array_equal(matmul(a, b, output=output), a.astype(float) @ b)


def test_a_task_that_runs_twice_at_once_fills_its_block_once():
    started, may_finish = threading.Event(), threading.Event()

    class Slow:
        shape, dtype = (2, 2), float

        def __array__(self, *_, **__):
            started.set()
            may_finish.wait()
            return np.ones((2, 2))

    delivery = Delivery(InMemory(c := np.empty((2, 2))), [(range(2), range(2))])
    terms = Terms(0, [np.eye(2), Slow()], [np.eye(2)] * 2)
    runs = [threading.Thread(target=delivery, args=[terms]) for _ in range(2)]
    runs[0].start()
    started.wait()
    runs[1].start()
    runs[1].join(0.05)
    may_finish.set()
    for run in runs:
        run.join()
    assert c.tolist() == pickle.loads(pickle.dumps(delivery))(terms).tolist() == [[2, 1], [1, 2]]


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
