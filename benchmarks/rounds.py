"""The cost of an empty round: `iterate` over two resident partitions, against bare tasks."""

import os
import sys
import time
from functools import partial

import dryas
from benchmarks.ranks import run_on_ranks
from benchmarks.timing import print_header, print_row, sampled, summarize

RUNS = 7


def with_dryas(rounds):
    ones = dryas.from_partitions([[1], [1]])
    return dryas.iterate(lambda s: ones.map(lambda x: x + s).sum() // 2, 0, max_rounds=rounds).state


def add(part, state):
    return sum(x + state for x in part)


def with_bare_ray(rounds):
    import ray

    task, parts, state = ray.remote(add), [ray.put([1]), ray.put([1])], 0
    for _ in range(rounds):
        state = sum(ray.get([task.remote(part, state) for part in parts])) // 2
    return state


def with_bare_dask(client, rounds):
    parts, state = client.scatter([[1], [1]], hash=False), 0
    for _ in range(rounds):
        state = sum(client.gather(client.map(add, parts, state=state, pure=False))) // 2
    return state


def with_bare_mpi(rounds):
    from mpi4py import MPI

    state = 0
    for _ in range(rounds):
        state = MPI.COMM_WORLD.allreduce(add([1], state)) // MPI.COMM_WORLD.size
    return state


def seconds_a_round(run, rounds):
    run(20)
    start = time.perf_counter()
    if run(rounds) != rounds:
        raise SystemExit("a loop lost count")
    return (time.perf_counter() - start) / rounds


def on_engine(name, rounds, **options):
    with dryas.engine(name, **options):
        return seconds_a_round(with_dryas, rounds)


def on_ranks(name):
    return float(run_on_ranks(__spec__.name, name))


def main():
    from distributed import Client

    from dryas.engines.dask.launcher import local_cluster
    from dryas.engines.ray.launcher import local_ray

    with local_ray(2), local_cluster(2, None) as address, Client(address) as client:
        measures = {
            "bare MPI": partial(on_ranks, "bare"),
            "mpi": partial(on_ranks, "engine"),
            "local": partial(on_engine, "local", 2000),
            "bare Ray": partial(seconds_a_round, with_bare_ray, 300),
            "ray": partial(on_engine, "ray", 300),
            "bare Dask": partial(seconds_a_round, partial(with_bare_dask, client), 100),
            "dask": partial(on_engine, "dask", 100, client=client),
        }
        times = {name: summarize(each) for name, each in sampled(measures, RUNS).items()}
    print_header("engine", "a round", "peer", "its round", "ratio")
    pairs = [("local", "Ray"), ("mpi", "Ray"), ("mpi", "MPI"), ("ray", "Ray"), ("dask", "Dask")]
    for engine, peer in pairs:
        ratio = times[engine].median / times[f"bare {peer}"].median
        verdict = f"{1 / ratio:.1f}× as fast" if ratio < 1 else f"{ratio:.2f}× the time"
        print_row(f"`{engine}`", times[engine], f"bare {peer}", times[f"bare {peer}"], verdict)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["engine"]:
            print(on_engine("mpi", 2000))
        case ["bare"]:
            seconds = seconds_a_round(with_bare_mpi, 2000)
            if os.environ["PMI_RANK"] == "0":
                print(seconds)
        case _:
            main()
