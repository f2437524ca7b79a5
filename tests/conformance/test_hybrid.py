"""Partitions across workers, and threads inside each."""

import threading
import time

import numpy as np
import pytest

import dryas


@pytest.mark.parametrize(
    ("shape", "dtype", "mesh"), [((37, 20, 51), np.float64, 3), ((64, 1, 9), np.float32, 2)]
)
def test_products_agree_with_numpy_and_have_the_bits_of_serial(shape, dtype, mesh, tmp_path):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=size).astype(dtype) for size in (shape[:2], shape[1:]))
    np.save(tmp_path / "b.npy", b)
    got = dryas.apps.matmul(a, tmp_path / "b.npy", mesh=mesh, output=tmp_path / "c.npy")
    np.testing.assert_allclose(got, a @ b, atol=100 * np.finfo(dtype).eps, strict=True)
    with dryas.engine("serial"):
        assert dryas.apps.matmul(a, tmp_path / "b.npy", mesh=mesh).tobytes() == got.tobytes()


@pytest.mark.parametrize("method", ["mds", "gtm"])
def test_maps_have_the_bits_of_serial(method, monkeypatch):
    monkeypatch.setattr(f"dryas.apps.embedding.{method}.MOST_ROUNDS", 4)
    points = np.random.default_rng(0).normal(size=(3000, 5))
    got = dryas.apps.embed(points, method=method, sample=1500)
    with dryas.engine("serial"):
        again = dryas.apps.embed(points, method=method, sample=1500)
    assert (got.coordinates.tobytes(), got.history) == (again.coordinates.tobytes(), again.history)


def test_threads_keep_the_order_and_raise_the_first_error():
    def slow_inverse(x):
        time.sleep(0.002 * (x % 3))
        return 1 / (x % 20 - 13), threading.get_ident()

    numbers = dryas.range(40, partitions=2).map(slow_inverse, threads=4)
    assert [value for value, _ in numbers.take(13)] == [1 / (x - 13) for x in range(13)]
    with pytest.raises(ZeroDivisionError) as caught:
        numbers.collect()
    assert caught.value.__notes__[0].endswith("on record 13")
