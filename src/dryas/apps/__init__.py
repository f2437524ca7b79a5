"""Applications, written on the public query API. Each is also a command of the same name."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dryas.apps.alignment.align import AlignResult as AlignResult
    from dryas.apps.alignment.align import align as align
    from dryas.apps.centroids.cluster import ClusterResult as ClusterResult
    from dryas.apps.centroids.cluster import cluster as cluster
    from dryas.apps.clustering.choosing import KMeansScore as KMeansScore
    from dryas.apps.clustering.kmeans import KMeansResult as KMeansResult
    from dryas.apps.clustering.kmeans import kmeans as kmeans
    from dryas.apps.embedding.embed import EmbedResult as EmbedResult
    from dryas.apps.embedding.embed import embed as embed
    from dryas.apps.matrices.matmul import matmul as matmul
    from dryas.apps.programs.each import EachResult as EachResult
    from dryas.apps.programs.each import each as each
    from dryas.apps.programs.launcher import ProgramFailure as ProgramFailure
    from dryas.apps.ranking.pagerank import PageRankResult as PageRankResult
    from dryas.apps.ranking.pagerank import pagerank as pagerank
else:
    from dryas.system.collector import collector_paused

    _HOMES = {
        "alignment.align": ("AlignResult", "align"),
        "centroids.cluster": ("ClusterResult", "cluster"),
        "clustering.choosing": ("KMeansScore",),
        "clustering.kmeans": ("KMeansResult", "kmeans"),
        "embedding.embed": ("EmbedResult", "embed"),
        "matrices.matmul": ("matmul",),
        "programs.each": ("EachResult", "each"),
        "programs.launcher": ("ProgramFailure",),
        "ranking.pagerank": ("PageRankResult", "pagerank"),
    }
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    # One application does not wait for the others' libraries to load.
    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                with collector_paused():
                    return getattr(import_module(f"dryas.apps.{home}"), name)
        raise AttributeError(f"module 'dryas.apps' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
