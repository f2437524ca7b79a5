"""Applications, written on the public query API. Each is also a command of the same name."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AlignResult",
    "EachResult",
    "EmbedResult",
    "KMeansResult",
    "PageRankResult",
    "ProgramFailure",
    "align",
    "each",
    "embed",
    "kmeans",
    "matmul",
    "pagerank",
]

if TYPE_CHECKING:
    from dryas.apps.alignment.align import AlignResult, align
    from dryas.apps.clustering.kmeans import KMeansResult, kmeans
    from dryas.apps.embedding.embed import EmbedResult, embed
    from dryas.apps.matrices.matmul import matmul
    from dryas.apps.programs.each import EachResult, each
    from dryas.apps.programs.launcher import ProgramFailure
    from dryas.apps.ranking.pagerank import PageRankResult, pagerank
else:
    _HOMES = {
        "alignment.align": ("AlignResult", "align"),
        "clustering.kmeans": ("KMeansResult", "kmeans"),
        "embedding.embed": ("EmbedResult", "embed"),
        "matrices.matmul": ("matmul",),
        "programs.each": ("EachResult", "each"),
        "programs.launcher": ("ProgramFailure",),
        "ranking.pagerank": ("PageRankResult", "pagerank"),
    }

    # One application does not wait for the others' libraries to load.
    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"dryas.apps.{home}"), name)
        raise AttributeError(f"module 'dryas.apps' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
