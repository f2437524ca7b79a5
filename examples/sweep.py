"""A seeded Monte Carlo sweep: how large an epidemic grows, for each chance of passing it on."""

import numpy as np

import dryas

SEED, PEOPLE, CONTACTS, TRIALS = 7, 2000, 4, 50

# Each worker builds the network once, and it never travels.
network = dryas.per_worker(
    lambda: np.random.default_rng(SEED).integers(PEOPLE, size=(PEOPLE, CONTACTS))
)


def outbreak(chance, random):
    infected = np.zeros(PEOPLE, bool)
    newly = random.integers(PEOPLE, size=1)
    while len(newly):
        infected[newly] = True
        met = network()[newly].ravel()
        caught = met[random.binomial(1, chance, len(met)) == 1]
        newly = np.unique(caught[~infected[caught]])
    return infected.mean()


def simulate(numbered):
    position, chance = numbered
    random = np.random.default_rng([SEED, position])  # the same draws on any engine
    return chance, np.mean([outbreak(chance, random) for _ in range(TRIALS)])


chances = dryas.from_iterable([0.1, 0.2, 0.3, 0.5, 0.9, 1.5])  # the last is a mistake
for outcome in chances.enumerate().try_map(simulate, timeout=60):
    if isinstance(outcome, dryas.Failure):
        print(f"chance {outcome.record[1]}: failed with {outcome.error!r}")
    else:
        print("chance {}: {:.1%} infected".format(*outcome))
