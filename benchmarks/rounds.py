"""The cost of an empty round: `iterate` over two resident partitions, against bare tasks."""

import sys
import time
from functools import partial

import dryas
from benchmarks.ranks import run_on_ranks
from benchmarks.timing import print_header, print_row, summarize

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


def on_ranks():
    bare = seconds_a_round(with_bare_mpi, 2000)
    print(bare, on_engine("mpi", 2000))


def main():
    from distributed import Client

    from dryas.engines.dask.launcher import local_cluster
    from dryas.engines.ray.launcher import local_ray

    samples = []
    with local_ray(2), local_cluster(2, None) as address, Client(address) as client:
        for _ in range(RUNS):
            bare_mpi, mpi = map(float, run_on_ranks("benchmarks.rounds", "ranks").split())
            samples.append(
                {
                    "bare MPI": bare_mpi,
                    "mpi": mpi,
                    "local": on_engine("local", 2000),
                    "bare Ray": seconds_a_round(with_bare_ray, 300),
                    "ray": on_engine("ray", 300),
                    "bare Dask": seconds_a_round(partial(with_bare_dask, client), 100),
                    "dask": on_engine("dask", 100, client=client),
                }
            )
    times = {name: summarize([sample[name] for sample in samples]) for name in samples[0]}
    print_header("engine", "a round", "peer", "its round", "ratio")
    pairs = [("local", "Ray"), ("mpi", "Ray"), ("mpi", "MPI"), ("ray", "Ray"), ("dask", "Dask")]
    for engine, peer in pairs:
        ratio = times[engine].median / times[f"bare {peer}"].median
        verdict = f"{1 / ratio:.1f}× faster" if ratio < 1 else f"{ratio:.2f}× the time"
        print_row(f"`{engine}`", times[engine], f"bare {peer}", times[f"bare {peer}"], verdict)


if __name__ == "__main__":
    on_ranks() if sys.argv[1:] else main()
