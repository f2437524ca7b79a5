"""k-means against scikit-learn, intelex and faiss: the same rounds from the first k points."""

import warnings
from functools import partial

import faiss
import numpy as np
from sklearn.cluster import KMeans

import dryas
from benchmarks.timing import print_header, print_row, race
from benchmarks.workloads import ROUNDS, SHAPES, gaussian_points

try:
    from sklearnex.cluster import KMeans as IntelKMeans
except ImportError:  # it is built for x86 alone
    IntelKMeans = None

PEERS = ("scikit-learn", "scikit-learn, Elkan", "intelex", "faiss")


def with_dryas(points, k, weights, metric):
    options = {"init": "first", "max_iter": ROUNDS, "tol": 0, "weights": weights, "metric": metric}
    return dryas.apps.kmeans(points, k, **options).centers


def with_estimator(estimator, algorithm, points, k, weights, _):
    model = estimator(k, init=points[:k], n_init=1, max_iter=ROUNDS, tol=0, algorithm=algorithm)
    return model.fit(points, sample_weight=weights).cluster_centers_


def with_faiss(points, k, weights, metric):
    if is_spherical := metric == "cosine":
        faiss.normalize_L2(points := points.copy())
    options = {"niter": ROUNDS, "max_points_per_centroid": len(points), "spherical": is_spherical}
    model = faiss.Kmeans(points.shape[1], k, **options)
    model.train(points, weights, init_centroids=points[:k])
    return model.centroids


def same_inertia(points, options, ours, theirs):
    """Peers round their sums, so centers drift apart along flat directions; inertia does not."""

    def inertia(centers):
        return dryas.apps.kmeans(points, init=centers, max_iter=0, **options).inertia

    return np.isclose(inertia(ours), inertia(theirs), rtol=1e-3)


def compare(title, points, k, *, exempt=(), weights=None, metric="euclidean"):
    contenders = {
        "dryas": with_dryas,
        "scikit-learn": partial(with_estimator, KMeans, "lloyd"),
        "scikit-learn, Elkan": partial(with_estimator, KMeans, "elkan"),
    }
    if IntelKMeans is not None:
        contenders["intelex"] = partial(with_estimator, IntelKMeans, "lloyd")
    if metric == "cosine":  # which only faiss has
        contenders = {"dryas": with_dryas}
    if points.dtype == np.float32:  # faiss has no float64
        contenders["faiss"] = with_faiss
    times = race(
        {name: partial(run, points, k, weights, metric) for name, run in contenders.items()},
        partial(same_inertia, points, {"weights": weights, "metric": metric}),
        exempt=exempt,
    )
    ours = times.pop("dryas")
    lead = min(times.values()).median / ours.median
    print_row(title, ours, *(times.get(peer, "-") for peer in PEERS), f"{lead:.1f}×")


def compare_options():
    for name, (n, d, k) in SHAPES.items():
        points, weights = gaussian_points(n, d, k), np.random.default_rng(0).random(n, np.float32)
        compare(f"{name}, weighted", points, k, weights=weights)
        # In the last, too, a cluster falls empty.
        compare(f"{name}, cosine", points, k, metric="cosine", exempt=["faiss"] * (name == "high"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_header("points", "dryas", *PEERS, "lead")
    for variant, options in [
        ("", {}),
        (", separated", {"separation": 10}),
        (", float64", {"dtype": np.float64}),
    ]:
        for name, (n, d, k) in SHAPES.items():
            # Here clusters fall empty, and faiss refills them its own way. Its time still counts.
            exempt = ["faiss"] if name + variant == "high, separated" else []
            compare(name + variant, gaussian_points(n, d, k, **options), k, exempt=exempt)
    compare_options()
