"""Rounds that keep bounds are still Lloyd's, in whatever state the bounds are found."""

import numpy as np
import pytest
from sklearn.cluster import KMeans

import dryas
from dryas.apps.clustering.sweep import Sweep
from dryas.columns.large import frozen
from dryas.kernels.bounds import bounds_pay
from dryas.kernels.nearest import codebook
from dryas.kernels.totals import cluster_totals

RANDOM = np.random.default_rng(0)
POINTS, WEIGHTS, K = frozen(RANDOM.normal(size=(12_000, 3))), frozen(RANDOM.random(12_000)), 60


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_long_run_ends_as_scikit_learns_does(weights):
    assert bounds_pay(POINTS, K)
    ours = dryas.apps.kmeans(POINTS, K, init="first", tol=0, weights=weights)
    theirs = KMeans(K, init=POINTS[:K], n_init=1, tol=0).fit(POINTS, sample_weight=weights)
    assert ours.rounds == theirs.n_iter_ > 30
    np.testing.assert_array_equal(ours.labels, theirs.labels_)
    np.testing.assert_allclose(ours.centers, theirs.cluster_centers_, atol=1e-12)


def test_a_batch_has_one_set_of_bounds_which_goes_with_it():
    memory, batch, others = dryas.per_worker(dict), POINTS[:], frozen(1 - WEIGHTS)
    for k, origin, weights in (K, 0, WEIGHTS), (K, 0, others), (K, 1, others), (K + 1, 1, others):
        book = codebook(POINTS[:k], POINTS[origin])
        (totals,) = Sweep(book, memory)(batch, weights)
        np.testing.assert_array_equal(totals, cluster_totals(batch, book, weights))
        assert len(memory()) == 1
    del batch
    assert memory() == {}
