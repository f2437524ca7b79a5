import numpy as np
import sklearn.cluster
from sklearn.utils.estimator_checks import check_estimator

from dryas.sklearn import KMeans


def test_it_passes_scikit_learns_checks():
    results = check_estimator(KMeans(n_clusters=3), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_its_methods_match_scikit_learns():
    points, others = np.random.default_rng(0).normal(size=(2, 500, 5))
    ours = KMeans(6, init=points[:6]).fit(points)
    theirs = sklearn.cluster.KMeans(6, init=points[:6], n_init=1).fit(points)
    for method in "predict", "transform", "score":
        np.testing.assert_allclose(getattr(ours, method)(others), getattr(theirs, method)(others))
