import numpy as np
import pytest

import dryas


def bits(result):
    return result.centers.tobytes(), result.labels.tobytes(), result.inertia, result.rounds


@pytest.mark.parametrize(("dtype", "is_weighted"), [(np.float32, False), (np.float64, True)])
def test_kmeans_has_the_same_bits_as_on_serial(dtype, is_weighted):
    random = np.random.default_rng(3)  # enough points for several partitions and parallel seeding
    points = random.normal(size=(110_000, 13)) + 3 * random.integers(2, size=(110_000, 13))
    options = {"max_iter": 5, "weights": random.random(110_000) if is_weighted else None}
    got = dryas.apps.kmeans(points.astype(dtype), 70, **options)
    with dryas.engine("serial"):
        assert bits(dryas.apps.kmeans(points.astype(dtype), 70, **options)) == bits(got)


def test_kmeans_of_a_file_has_the_same_bits_as_on_serial(write):
    """It has a column of text, and small whole numbers, whose distances often tie."""
    random = np.random.default_rng(0)
    letters = random.integers(26, size=20_000)
    points = random.integers(9, size=(26, 16))[letters] + random.integers(8, size=(20_000, 16))
    rows = [["letter", *(f"x{at}" for at in range(16))]]
    rows += (
        [f'"{chr(65 + n)}"', *point] for n, point in zip(letters, points.tolist(), strict=True)
    )
    path = write("".join(",".join(map(str, row)) + "\n" for row in rows))
    got = dryas.apps.kmeans(path, 26, max_iter=10)
    with dryas.engine("serial"):
        assert bits(dryas.apps.kmeans(path, 26, max_iter=10)) == bits(got)


def test_a_table_with_every_option_is_the_same_as_on_serial(tmp_path):
    values = np.random.default_rng(0).random((3000, 4))
    values[::7, 1] = np.nan
    np.savetxt(tmp_path / "in.csv", values, delimiter=",", header="a,b,c,w", comments="")

    def run():
        options = {"weights": "w", "standardize": True, "metric": "cosine", "drop_missing": True}
        table = tmp_path / "out.csv"
        result = dryas.apps.kmeans(tmp_path / "in.csv", [2, 3], max_iter=2, table=table, **options)
        return bits(result), result.scores, table.read_text()

    got = run()
    with dryas.engine("serial"):
        assert run() == got
