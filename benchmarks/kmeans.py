"""k-means against scikit-learn, intelex, faiss and mlpack, all from the same start.

`rounds` are a fixed number on generated points, `real` goes to convergence on real ones, and
`options` are the fixed rounds on other kinds of input.
"""

import sys
import warnings
from functools import partial

import faiss
import mlpack
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image

import dryas
from benchmarks.timing import fastest_of, from_cold, print_header, print_lead, print_row, race
from benchmarks.workloads import DATA, ROUNDS, SHAPES, gaussian_points

try:
    from sklearnex.cluster import KMeans as IntelKMeans
except ImportError:  # it is built for x86 alone
    IntelKMeans = None

PEERS = "scikit-learn", "intelex", "faiss"
MOST_ROUNDS = 1000


def with_dryas(points, start, rounds, weights=None, metric="euclidean"):
    options = {"max_iter": rounds, "tol": 0, "weights": weights, "metric": metric}
    return dryas.apps.kmeans(points, init=start, **options).centers


def with_estimator(estimator, algorithm, points, start, rounds, weights):
    model = estimator(len(start), init=start, n_init=1, max_iter=rounds, tol=0, algorithm=algorithm)
    return model.fit(points, sample_weight=weights).cluster_centers_


def with_faiss(points, start, rounds, weights=None, metric="euclidean"):
    """It has only float32, to which the points are converted untimed."""
    points = np.array(points, np.float32)
    if is_spherical := metric == "cosine":
        faiss.normalize_L2(points)
    options = {"niter": rounds, "max_points_per_centroid": len(points), "spherical": is_spherical}

    def run():
        model = faiss.Kmeans(points.shape[1], len(start), **options)
        model.train(points, weights, init_centroids=start.astype(np.float32))
        return model.centroids

    return run


def with_mlpack(algorithm, points, start):
    options = {"algorithm": algorithm, "labels_only": True, "max_iterations": MOST_ROUNDS}
    result = mlpack.kmeans(len(start), points, initial_centroids=start.copy(), **options)
    return result["centroid"]


def estimators(*job):
    lloyd, elkan = (partial(with_estimator, KMeans, each, *job) for each in ("lloyd", "elkan"))
    intel = {"intelex": partial(with_estimator, IntelKMeans, "lloyd", *job)} if IntelKMeans else {}
    return {"scikit-learn": fastest_of(lloyd, elkan), **intel}


def same_inertia(points, options, ours, theirs):
    """Peers round their sums and refill empty clusters in their own ways, so centers differ."""

    def inertia(centers):
        return dryas.apps.kmeans(points, init=centers, max_iter=0, **options).inertia

    return np.isclose(inertia(ours), inertia(theirs), rtol=5e-3)


def compare(title, points, ours, peers, columns, exempt=(), **options):
    """Prints a row, and gives the lead."""
    times = race({"dryas": ours, **peers}, partial(same_inertia, points, options), exempt=exempt)
    own = times.pop("dryas")
    lead = min(times.values()).median / own.median
    cells = (times.get(peer, "") for peer in columns)
    print_row(title, own, *cells, f"{lead:.1f}×", from_cold(ours))
    return lead


def compare_rounds(title, points, k, exempt=(), weights=None, metric="euclidean"):
    job = points, points[:k], ROUNDS, weights
    peers = estimators(*job) if metric == "euclidean" else {}
    if points.dtype == np.float32:
        peers["faiss"] = with_faiss(*job, metric)
    ours = partial(with_dryas, *job, metric)
    return compare(title, points, ours, peers, PEERS, exempt, weights=weights, metric=metric)


def rounds():
    print_header("points", "dryas", *PEERS, "lead", "from cold")
    leads = [compare_rounds(name, gaussian_points(*each), each[2]) for name, each in SHAPES.items()]
    print_lead("k-means, 16 rounds, in 3 to 128 dimensions", ", ".join(PEERS), *leads)


def options():
    print_header("points", "dryas", *PEERS, "lead", "from cold")
    n, d, k = SHAPES["middle"]
    points, weights = gaussian_points(n, d, k), np.random.default_rng(0).random(n, np.float32)
    compare_rounds("far apart", gaussian_points(n, d, k, separation=10), k)
    compare_rounds("in float64", gaussian_points(n, d, k, np.float64), k)
    compare_rounds("with weights", points, k, weights=weights)
    compare_rounds("by cosine", points, k, metric="cosine")


def real_points():
    yield "BIRCH 1", np.loadtxt(DATA / "points" / "birch1.txt.gz"), 100
    yield "letters", pd.read_csv(DATA / "points" / "letterdata.csv").select_dtypes("number"), 100
    events = pd.read_csv(DATA / "tables" / "cms" / "peakdata3.csv.gz").select_dtypes("number")
    events = events.drop(columns=["Run", "Event"]).dropna()
    yield "CMS events, standardized", (events - events.mean()) / events.std(), 200
    yield "a photograph's pixels", load_sample_image("china.jpg").reshape(-1, 3), 128


def real():
    print_header("points, k and rounds", "dryas", *PEERS, "mlpack", "lead", "from cold")
    leads = []
    for name, table, k in real_points():
        points = np.array(table, np.float64, order="C")
        # A round after k-means++, whose centers make ties that each library breaks its own way.
        start = dryas.apps.kmeans(points, k, max_iter=1).centers
        count = dryas.apps.kmeans(points, init=start, tol=0, max_iter=MOST_ROUNDS).rounds
        algorithms = "hamerly", "elkan" if points.shape[1] > 3 else "pelleg-moore", "dualtree"
        peers = estimators(points, start, MOST_ROUNDS, None) | {
            "faiss": with_faiss(points, start, count),
            "mlpack": fastest_of(*(partial(with_mlpack, a, points, start) for a in algorithms)),
        }
        title = f"{name}: {len(points):,} × {points.shape[1]}, {k}, {count}"
        ours = partial(with_dryas, points, start, MOST_ROUNDS)
        leads.append(compare(title, points, ours, peers, [*PEERS, "mlpack"]))
    print_lead("k-means to convergence, on real points", ", ".join([*PEERS, "mlpack"]), *leads)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["rounds", "real", "options"]:
        {"rounds": rounds, "real": real, "options": options}[part]()
