"""dryas's k-means as a scikit-learn estimator."""

from numbers import Integral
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

from dryas.apps.clustering.kmeans import kmeans
from dryas.apps.clustering.lloyd import label
from dryas.apps.points import load_points
from dryas.formats.csv_layout import Hints

__all__ = ["KMeans"]


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for `sklearn.cluster.KMeans` on dense, unweighted data, on the current engine.

    `init` is "k-means++", "first" or an array of centers.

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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows, and set `cluster_centers_`, `labels_` and `inertia_`."""
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        if len(X) < self.n_clusters:
            raise ValueError(f"n_samples={len(X)} should be >= n_clusters={self.n_clusters}")
        seeded = isinstance(self.init, str) and self.init == "k-means++"
        restarts: Any = self.n_init if seeded and self.n_init != "auto" else 1
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        result = kmeans(
            X,
            self.n_clusters,
            init=self.init,
            seed=int(seed),
            restarts=restarts,
            max_iter=self.max_iter,
            tol=self.tol,
        )
        self.cluster_centers_, self.labels_ = result.centers, result.labels
        self.inertia_, self.n_iter_ = result.inertia, result.rounds
        self._n_features_out = self.n_clusters
        return self

    def predict(self, X: Any) -> Any:
        """The nearest center of each row."""
        return self._label(X)[0]

    def score(self, X: Any, y: Any = None) -> float:
        """The inertia of these rows, negated so that more is better."""
        return -self._label(X)[1]

    def transform(self, X: Any) -> Any:
        """The distance of each row from each center."""
        X = self._checked(X)
        return cdist(X, self.cluster_centers_).astype(X.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _label(self, X: Any) -> tuple[Any, float]:
        points = load_points(self._checked(X), len(self.cluster_centers_), None, Hints())
        return label(points, self.cluster_centers_)

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
