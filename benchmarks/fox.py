"""`matmul` against NumPy and Dask; and Fox's steps, on threads and ranks, against their model.

On P workers, with blocks of m × m on a q × q mesh, the model is the paper's:

    T = q (q Ts + q² / P × (2 m² c + 2 m³ Tf))

Ts is the start-up of a message, c the cost of moving an element, and Tf that of a flop. Each is
measured by itself, on blocks of a size at which no prediction is then checked.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import dryas
from benchmarks.ranks import run_on_ranks
from benchmarks.timing import from_cold, print_header, print_lead, print_row, race
from benchmarks.workloads import ROOT
from dryas.apps.matrices import fox
from dryas.apps.matrices.mesh import Mesh
from dryas.apps.matrices.products import Terms
from dryas.system.cores import allotted_cores

# Rows, inner length and columns; the type; and the order in which the left factor lies.
PRODUCTS = {
    "6,000²": ((6000, 6000, 6000), np.float64, "C"),
    "3,500² in float32": ((3500, 3500, 3500), np.float32, "C"),
    "3,000², one transposed": ((3000, 3000, 3000), np.float64, "F"),
    "200,000 × 200 by 200²": ((200_000, 200, 200), np.float64, "C"),
    "200 × 200,000 by 200,000 × 200": ((200, 200_000, 200), np.float64, "F"),
}
Q, FITTING_SIDE, CHECKED_SIDES = 2, 700, [200, 400, 1000, 3000]
MESH = Mesh(Q, Q, Q)


def agree(ours, theirs):
    return np.allclose(ours, theirs, rtol=1000 * np.finfo(ours.dtype).eps, atol=0)


def with_dask(a, b):
    """The longest side is cut into a chunk for each core."""
    import dask.array

    sides = [len(a), *b.shape]
    sides[np.argmax(sides)] //= allotted_cores()
    left, right = map(partial(dask.array.from_array, name=False), (a, b), (sides[:2], sides[1:]))

    def run():
        with threadpool_limits(1):
            return (left @ right).compute()

    return run


def against_peers():
    print_header("product", "dryas", "NumPy", "Dask array", "lead", "from cold")
    leads, random = [], np.random.default_rng(0)
    for title, (sides, dtype, order) in PRODUCTS.items():
        a, b = (
            np.asarray(random.random(sides[:2], dtype), order=order),
            random.random(sides[1:], dtype),
        )
        ours = partial(dryas.apps.matmul, a, b)
        contenders = {"dryas": ours, "NumPy": partial(np.matmul, a, b), "Dask": with_dask(a, b)}
        own, *others = race(contenders, agree).values()
        leads.append(min(others).median / own.median)
        print_row(title, own, *others, f"{leads[-1]:.2f}×", from_cold(ours))
    print_lead("matrix multiply", "NumPy, Dask array", *leads)


class Model(NamedTuple):
    start_up: float
    move: float
    flop: float

    def seconds(self, q, m, workers):
        return q * (q * self.start_up + q * q / workers * 2 * m * m * (self.move + m * self.flop))

    def overhead(self, q, m, workers):
        return workers * self.seconds(q, m, workers) / (2 * (q * m) ** 3 * self.flop) - 1


def block(m, factor, place):
    return np.random.default_rng([factor, place]).random((m, m))


def whole(blocks):
    return np.block([blocks[at : at + Q] for at in range(0, Q * Q, Q)])


def resident(m, factor):
    """Each block is made where it stays."""
    places = dryas.range(Q * Q, partitions=Q * Q)
    tiles = fox.each(places, lambda at: fox.Tile(*divmod(at, Q), block(m, factor, at))).cache()
    tiles.count()
    return tiles


def multiply(a, b):
    """The product stays where it is made, until the function that this returns fetches it."""
    (c := fox.each(fox.step_by_step(a, b, MESH), Terms.total).cache()).count()
    return partial(copy_context().run, lambda: whole(c.collect()))


def fit(workers):
    tiny, large = resident(1, 0), resident(FITTING_SIDE, 0)
    runs = {
        "empty": partial(multiply, tiny, tiny),
        "sending nothing": lambda: fox.communicate(tiny, tiny, MESH, 0).count(),
        "sending": lambda: fox.communicate(large, large, MESH, 0).count(),
        "computing": fox.each(large, lambda tile: len(tile.values @ tile.values)).count,
    }
    empty, idle, sending, computing = (each.median for each in race(runs, exempt=runs).values())
    elements = 2 * FITTING_SIDE**2 * Q * Q / workers
    return Model(
        empty / Q**2, max(sending - idle, 0) / elements, computing / elements / FITTING_SIDE
    )


def measure(m, engines, workers):
    """Beside one core's `matmul`, the ceiling: the same products on bare threads."""
    a, b = ([block(m, factor, place) for place in range(Q * Q)] for factor in (0, 1))
    left, right = whole(a), whole(b)
    terms = [Terms(0, a[i * Q : i * Q + Q], b[j::Q]) for i in range(Q) for j in range(Q)]
    runs = {
        name: partial(inside, multiply, inside(resident, m, 0), inside(resident, m, 1))
        for name, inside in engines.items()
    }
    with threadpool_limits(1), ThreadPoolExecutor(workers) as threads:
        runs["bare"] = lambda: partial(whole, list(threads.map(Terms.total, terms)))
        runs["one core"] = lambda: (left @ right).view
        return race(runs, lambda ours, theirs: agree(ours(), theirs()))


def study():
    """Under `mpiexec`. Both engines are open at once, so that their runs are interleaved."""
    with dryas.engine("mpi") as ranks:
        workers, on_ranks = ranks.workers, copy_context().run
        with dryas.engine("local", workers=workers):
            engines = {"`local`": copy_context().run, "`mpi`": on_ranks}
            models = {name: inside(fit, workers) for name, inside in engines.items()}
            times = {m: measure(m, engines, workers) for m in CHECKED_SIDES}

    def overhead(m, name):
        return workers * times[m][name].median / times[m]["one core"].median - 1

    columns = (title for name in engines for title in (name, "overhead", "the model's error"))
    print_header("block side", "one core", "overhead of bare threads", *columns)
    for m, own in times.items():
        cells = [f"{m:,}", own["one core"], f"{overhead(m, 'bare'):.2f}"]
        for name, model in models.items():
            error = model.seconds(Q, m, workers) / own[name].median - 1
            cells += own[name], f"{overhead(m, name):.2f}", f"{error:+.0%}"
        print_row(*cells)
    print_costs(models)
    draw(models, workers, overhead)


def print_costs(models):
    print_header("engine", "Ts", "c", "Tf")
    for name, (start_up, move, flop) in models.items():
        print_row(name, f"{1e3 * start_up:.2g} ms", f"{1e9 * move:.2f} ns", f"{1e12 * flop:.0f} ps")
    print_header("nodes", "block side", "projected overhead", "with a link of 10 Gbit/s")
    shared = models["`mpi`"]
    linked = shared._replace(move=shared.move + 64 / 10e9)
    for q, m in (4, 4800), (4, 12_000), (8, 4800), (8, 12_000):
        print_row(
            q * q, f"{m:,}", *(f"{one.overhead(q, m, q * q):.3f}" for one in (shared, linked))
        )


def draw(models, workers, overhead):
    """The paper's figure."""
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    grains = 1 / np.array(CHECKED_SIDES)
    for name, model in models.items():
        (dots,) = axes.plot(grains, [overhead(m, name) for m in CHECKED_SIDES], "o")
        predicted = [model.overhead(Q, m, workers) for m in CHECKED_SIDES]
        axes.plot(grains, predicted, color=dots.get_color(), label=name.strip("`"))
    axes.plot(grains, 0.0052 + 1090.7 * grains, "k--", label="the paper's DryadLINQ")
    axes.set(xlabel="1 / √n, for n elements a block", ylabel="1 / efficiency − 1")
    axes.legend(title="dots are measured, lines predicted")
    (ROOT / "out").mkdir(exist_ok=True)
    figure.savefig(ROOT / "out" / "fox.png", dpi=100)


def on_ranks():
    print(run_on_ranks(__spec__.name, "study"), end="")


PARTS = {"peers": against_peers, "model": on_ranks, "study": study}

if __name__ == "__main__":
    for part in sys.argv[1:] or ["peers", "model"]:
        PARTS[part]()
