"""Branch and bound: runners split the search as they go, and prune by the best load found so far.

No query says that well, since the work is not known beforehand and its parts must share a bound.

python examples/dvm_knapsack.py
"""

import numpy as np

from dryas import dvm

STEPS = 500  # that a runner takes, before it hands its open branches to new runners


def knapsack(weights, values, capacity):
    """The greatest value that fits."""
    items = sorted(zip(weights, values, strict=True), key=lambda item: item[0] / item[1])
    space = dvm.Space()
    best = space.array("best", [0])

    def hope(depth, room, value):
        for weight, worth in items[depth:]:
            if weight > room:
                return value + worth * room / weight
            room, value = room - weight, value + worth
        return value

    def search(runner, branch):
        branches, found = [branch], runner[best[0]]
        for _ in range(STEPS):
            if branches and hope(*(branch := branches.pop())) > found:
                depth, room, value = branch
                found = max(found, value)
                for weight, worth in items[depth : depth + 1]:
                    branches.append((depth + 1, room, value))
                    branches += [(depth + 1, room - weight, value + worth)] * int(weight <= room)
        if found > runner[best[0]]:
            runner.spawn(record, found, writes=best, retries=1000)
        for branch in branches:
            runner.spawn(search, branch, reads=best)

    def record(runner, found):
        if found <= runner[best[0]]:
            runner.abort()
        runner[best[0]] = found

    space.spawn(search, (0, capacity, 0), reads=best)
    space.run()
    return int(space[best[0]])


if __name__ == "__main__":
    weights = np.random.default_rng(0).integers(100, 1000, 30).tolist()
    print(knapsack(weights, [weight + 100 for weight in weights], sum(weights) // 2))
