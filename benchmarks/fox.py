"""Fox's multiply against NumPy and Dask, and its timing model against the measured overhead.

On P workers, with blocks of m × m on a q × q mesh, the model is the paper's:

    T = q (q Ts + q² / P × (2 m² c + 2 m³ Tf))

Ts is the start-up of a message, c the cost of moving an element, and Tf that of a flop. Each is
measured by itself, on blocks of a size at which no prediction is then checked.
"""

import json
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dask.array
import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

import dryas
from benchmarks.ranks import run_on_ranks
from benchmarks.timing import print_header, print_row, race
from dryas.apps.matrices.fox import Tile, broadcast, fox, roll

SIDE, MESH, FITTING_SIDE = 6000, 2, 1000
CHECKED_SIDES = [200, 400, 700, 1500, 3000]


class Model(NamedTuple):
    start_up: float
    move: float
    flop: float

    def seconds(self, q, m, workers):
        return q * (q * self.start_up + q * q / workers * 2 * m * m * (self.move + m * self.flop))

    def overhead(self, q, m, workers):
        return workers * self.seconds(q, m, workers) / (2 * (q * m) ** 3 * self.flop) - 1


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def typical(run):
    run()
    return statistics.median(seconds(run) for _ in range(9))


def random_blocks(m, places):
    return [Tile(place, np.random.default_rng(place).random((m, m))) for place in places]


def resident(m):
    places = dryas.range(MESH**2, partitions=MESH**2)
    mesh = places.map_partitions(partial(random_blocks, m), releases_gil=True).cache()
    mesh.count()
    return mesh


def multiply(a, b):
    """The product stays where it is made."""
    fox(a, b, MESH).cache().count()


def products(count, blocks):
    return [len(block.values @ block.values) for block in blocks for _ in range(count)]


def fit(workers):
    def communicate(mesh):
        broadcast(mesh, 0, MESH).zip(roll(mesh, MESH)).count()

    tiny, large, blocks = resident(1), resident(FITTING_SIDE), MESH**2 / workers
    moving = typical(partial(communicate, large)) - typical(partial(communicate, tiny))
    computing = typical(large.map_partitions(partial(products, 1), releases_gil=True).count)
    return Model(
        typical(partial(multiply, tiny, tiny)) / MESH**2,
        max(moving, 0) / blocks / (2 * FITTING_SIDE**2),
        computing / blocks / (2 * FITTING_SIDE**3),
    )


def study(name):
    """The model; and for each block side the time, and two overheads.

    The first is over one core's `matmul`. The second is over the same block products on all the
    workers with nothing moved or added, which leaves out what the cores cost one another.
    """
    with dryas.engine(name) as engine:
        model, measured = fit(engine.workers), []
        for m in CHECKED_SIDES:
            a, b, whole = resident(m), resident(m), np.random.default_rng(0).random((MESH * m,) * 2)
            other = whole.copy()
            with threadpool_limits(1):
                bare = a.map_partitions(partial(products, MESH), releases_gil=True).count
                runs = partial(multiply, a, b), partial(np.matmul, whole, other), bare
                ours, alone, apart = np.array([list(map(seconds, runs)) for _ in range(6)][1:]).T
            ratios = ours, engine.workers * ours / alone - 1, ours / apart - 1
            measured.append(list(map(statistics.median, ratios)))
        return model, engine.workers, measured


def against_peers():
    a, b = np.random.default_rng(0).random((2, SIDE, SIDE))
    chunked = [dask.array.from_array(each, chunks=SIDE // 2, name=False) for each in (a, b)]

    def with_dask():
        with threadpool_limits(1):
            return (chunked[0] @ chunked[1]).compute()

    contenders = {"dryas": partial(dryas.apps.matmul, a, b), "NumPy": lambda: a @ b}
    times = race(contenders | {"Dask array": with_dask}, np.allclose)
    print_header(*times, "of NumPy's speed")
    print_row(*times.values(), f"{times['NumPy'].median / times['dryas'].median:.2f}×")


def report(studies):
    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    grains = 1 / np.array(CHECKED_SIDES)
    for name, (costs, workers, measured) in studies.items():
        model = Model(*costs)
        print(f"\n{name}: Ts {model.start_up:.3g} s, c {model.move:.3g} s, Tf {model.flop:.3g} s\n")
        print_header(
            "block side", "measured", "predicted", "error", "overhead", "over bare", "predicted"
        )
        predicted = [model.overhead(MESH, m, workers) for m in CHECKED_SIDES]
        for m, (took, *overheads), expected in zip(CHECKED_SIDES, measured, predicted, strict=True):
            guess = model.seconds(MESH, m, workers)
            times = f"{took:.3g} s", f"{guess:.3g} s", f"{guess / took - 1:+.0%}"
            print_row(m, *times, *(f"{each:.3f}" for each in (*overheads, expected)))
        (dots,) = axes.plot(grains, [overhead for _, overhead, _ in measured], "o", label=name)
        axes.plot(grains, predicted, color=dots.get_color(), label=f"{name}, predicted")
    axes.plot(grains, 0.0052 + 1090.7 * grains, "k--", label="the paper's DryadLINQ")
    axes.set(xlabel="1 / √n, for n elements a block", ylabel="1 / efficiency − 1")
    axes.legend()
    Path("out").mkdir(exist_ok=True)
    figure.savefig("out/fox.png", dpi=100)

    print("\nProjected overhead with one block a node, from the costs on MPI\n")
    shared = Model(*studies["MPI ranks"][0])
    print_header("nodes", "block side", "as measured", "at 10 Gbit/s")
    for q, m in (4, 4800), (4, 12_000), (8, 4800), (8, 12_000):
        models = shared, shared._replace(move=shared.move + 64 / 10e9)
        print_row(q * q, m, *(f"{each.overhead(q, m, q * q):.3f}" for each in models))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(study(sys.argv[1])))
    else:
        against_peers()
        on_ranks = json.loads(run_on_ranks(__spec__.name, "mpi"))
        report({"threads": study("local"), "MPI ranks": on_ranks})
