"""dryas's k-means as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dryas.apps.clustering.dataset import Dataset, load_dataset
from dryas.apps.clustering.fitting import Fitting
from dryas.apps.clustering.lloyd import inertia_of, label
from dryas.apps.clustering.saved import read_saved
from dryas.apps.clustering.starts import SEEDED, method_of
from dryas.apps.options import check_whole
from dryas.apps.point_columns import Choice
from dryas.formats.csv_layout import Hints
from dryas.kernels.nearest import MOST_CENTERS

__all__ = ["KMeans"]


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for `sklearn.cluster.KMeans` on dense data, on the current engine.

    Args:
        n_clusters: The number of clusters.
        init: "k-means++", "random", "first" or an array of centers.
        n_init: How many seeded starts to try. "auto" is 10 for "random", and otherwise 1.
        max_iter: The round limit.
        tol: Rounds stop when the centers' squared steps add up to this share of the mean variance.
        random_state: The seed of the start, or a `RandomState` from which to draw one.

    >>> KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]]).inertia_
    1.0
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows, and set `cluster_centers_`, `labels_` and `inertia_`."""
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        if len(X) < self.n_clusters:
            raise ValueError(f"n_samples={len(X)} should be >= n_clusters={self.n_clusters}")
        method = method_of(self.init)
        restarts: Any = self.n_init if method in SEEDED else 1
        if restarts == "auto":
            restarts = 10 if method == "random" else 1
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        check_whole("n_clusters", k := self.n_clusters, 1, MOST_CENTERS)
        fitting = Fitting(method, int(seed), restarts, self.max_iter, self.tol)
        data, given = _dataset(X, k, sample_weight), None
        if method == "given":
            given = read_saved(self.init, "utf-8").matched(data.points, k).centers
        self.cluster_centers_, loop = fitting.best(data, int(k), given)
        self.labels_, self.inertia_ = label(data, self.cluster_centers_)
        self.n_iter_, self._n_features_out = loop.rounds, k
        return self

    def predict(self, X: Any) -> Any:
        """Return the number of each row's nearest center."""
        X, centers = self._checked(X), self.cluster_centers_
        return label(_dataset(X, len(centers), None), centers)[0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the inertia of these rows, negated so that more is better."""
        X, centers = self._checked(X), self.cluster_centers_
        return -inertia_of(_dataset(X, len(centers), sample_weight), centers)

    def transform(self, X: Any) -> Any:
        """Return the distance of each row from each center."""
        X = self._checked(X)
        return cdist(X, self.cluster_centers_).astype(X.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, dtype=[np.float64, np.float32], reset=False)


def _dataset(X: Any, k: int, weights: Any) -> Dataset:
    if isinstance(weights, Real):
        weights = np.full(len(X), weights)
    return load_dataset(X, int(k), Choice(), Hints(), weights)
