"""The k-means inputs that several benchmarks share."""

import numpy as np

ROUNDS = 16
SHAPES = {"low": (4_000_000, 3, 16), "middle": (1_000_000, 16, 64), "high": (200_000, 128, 256)}


def gaussian_points(n, d, k, dtype=np.float32, separation=1):
    """Unit Gaussians around k Gaussian centers, whose deviation is `separation`."""
    random = np.random.default_rng(0)
    centers = (separation * random.standard_normal((k, d))).astype(dtype)
    points = random.standard_normal((n, d), dtype)
    points += centers[random.integers(k, size=n)]
    return points
