"""The cost of an empty round: `iterate` over two resident partitions, against bare Ray tasks."""

import os
from unittest import mock

os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

import ray

import dryas
from benchmarks.timing import print_header, print_row, race

ROUNDS = 500


def with_dryas():
    ones = dryas.from_partitions([[1], [1]])
    return dryas.iterate(lambda s: ones.map(lambda x: x + s).sum() // 2, 0, max_rounds=ROUNDS).state


@ray.remote
def add(part, state):
    return sum(x + state for x in part)


def with_bare_ray():
    parts, state = [ray.put([1]), ray.put([1])], 0
    for _ in range(ROUNDS):
        state = sum(ray.get([add.remote(part, state) for part in parts])) // 2
    return state


if __name__ == "__main__":
    # Ray's API server asks cloud metadata addresses who it is, even with usage statistics off.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init("local", num_cpus=2, include_dashboard=False, logging_level="ERROR")
    times = race({"local": with_dryas, "ray": with_bare_ray})
    print_header("engine", "a round", "bare Ray", "lead")
    lead = times["ray"].median / times["local"].median
    print_row("local", times["local"].per(ROUNDS), times["ray"].per(ROUNDS), f"{lead:.1f}×")
