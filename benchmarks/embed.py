"""SMACOF against scikit-learn's, and what a sample of a tenth costs in stress."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import smacof

import dryas
from benchmarks.timing import from_cold, print_header, print_row, race
from benchmarks.workloads import DATA

COUNT = 2000


def stress(coordinates, distances):
    return np.square(pdist(coordinates) - distances).sum() / np.square(distances).sum()


def letters():
    rows = dryas.read_csv(DATA / "points" / "letterdata.csv").take(COUNT)
    return squareform(pdist([tuple(row)[1:] for row in rows]))


def alus():
    records = dryas.read_fasta(sorted(DATA.glob("sequences/Alu*.fa"))).collect()
    chosen = np.random.default_rng(0).choice(len(records), COUNT, replace=False)
    return dryas.apps.align([records[at].sequence for at in chosen]).values.astype(np.float64)


def compare(name, matrix):
    distances, start = squareform(matrix), np.random.default_rng(0).normal(size=(COUNT, 2))
    contenders = {
        "dryas": lambda: dryas.apps.embed(matrix, sample=COUNT, init=start).coordinates,
        "scikit-learn": lambda: smacof(matrix, init=start, n_init=1)[0],
    }
    stresses = []

    def is_no_worse(*maps):
        stresses.extend(stress(each, distances) for each in maps)
        return stresses[0] < 1.01 * stresses[1]

    ours, theirs = race(contenders, is_no_worse).values()
    whole, tenth = (dryas.apps.embed(matrix, sample=n).coordinates for n in (COUNT, COUNT // 10))
    print_row(
        name,
        ours,
        theirs,
        f"{theirs.median / ours.median:.1f}×",
        from_cold(contenders["dryas"]),
        *(f"{each:.4f}" for each in stresses),
        f"{stress(tenth, distances) / stress(whole, distances):.3f}×",
    )


if __name__ == "__main__":
    print_header(
        "items", "dryas", "scikit-learn", "lead", "from cold", "our stress", "its", "a tenth ÷ all"
    )
    compare("letters", letters())
    compare("Alu sequences", alus())
