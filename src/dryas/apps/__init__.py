"""Applications, written on the public query API. Each is also a command of the same name."""

from dryas.apps.clustering.kmeans import KMeansResult, kmeans

__all__ = ["KMeansResult", "kmeans"]
