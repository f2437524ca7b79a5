import numpy as np
import pytest
import sklearn.cluster
from sklearn.utils.estimator_checks import check_estimator

from dryas.sklearn import KMeans


def test_it_passes_scikit_learns_checks():
    # scikit-learn excuses its own KMeans from this one, for the same reason.
    excused = {"check_sample_weight_equivalence_on_dense_data": "the start depends on the rows"}
    results = check_estimator(KMeans(n_clusters=3), on_skip=None, expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_its_methods_match_scikit_learns():
    points, others = np.random.default_rng(0).normal(size=(2, 500, 5))
    ours = KMeans(6, init=points[:6]).fit(points)
    theirs = sklearn.cluster.KMeans(6, init=points[:6], n_init=1).fit(points)
    for method in "predict", "transform", "score":
        np.testing.assert_allclose(getattr(ours, method)(others), getattr(theirs, method)(others))


@pytest.mark.parametrize("n_init", [1, "auto"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_random_starts_and_weights_give_scikit_learns_result(n_init, is_weighted):
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(400, 3)), random.random(400) if is_weighted else None
    ours, theirs = (
        kind(7, init="random", n_init=n_init, random_state=5)
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    for method in "fit_predict", "fit_transform", "score":
        got, expected = (getattr(m, method)(points, sample_weight=weights) for m in (ours, theirs))
        np.testing.assert_allclose(got, expected, atol=1e-7)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
