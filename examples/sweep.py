"""How large an epidemic grows, for each chance of passing it on: python examples/sweep.py"""

import numpy as np

import dryas

SEED, PEOPLE, CONTACTS, TRIALS = 7, 2000, 4, 50
CHANCES = [0.2, 0.3, 0.4, 0.5, 0.6]


def outbreak(chance, random):
    """The share of the people who are infected in the end, starting from one."""
    infected = np.zeros(PEOPLE, bool)
    newly = random.integers(PEOPLE, size=1)
    while len(newly):
        infected[newly] = True
        met = random.integers(PEOPLE, size=CONTACTS * len(newly))
        caught = met[random.random(len(met)) < chance]
        newly = np.unique(caught[~infected[caught]])
    return float(infected.mean())


def simulate(point):
    chance, trial = point
    random = np.random.default_rng([SEED, round(chance * 1000), trial])
    return {"chance": chance, "trial": trial, "share": outbreak(chance, random)}


def summary(group):
    return group.key, group.mean(lambda run: run["share"]), group.std(lambda run: run["share"])


points = dryas.from_iterable(CHANCES).cross(dryas.range(TRIALS))
runs = points.map(simulate).cache(checkpoint="outbreaks")
runs.write_csv("outbreaks.csv")

for chance, mean, deviation in sorted(runs.group_by(lambda run: run["chance"]).map(summary)):
    print(f"chance {chance}: {mean:.1%} ± {deviation / TRIALS**0.5:.1%} infected")
