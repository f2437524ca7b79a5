"""Draws the clusters, and the scores of each k that was tried."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dryas.apps.clustering.choosing import KMeansScore
from dryas.apps.clustering.dataset import Dataset
from dryas.apps.dots import MOST_DOTS, Groups
from dryas.apps.options import draw_sample
from dryas.kernels.nearest import Floats, Labels


def save_plot(
    path: Path, data: Dataset, centers: Floats, labels: Labels, scores: Sequence[KMeansScore]
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13 if scores else 9, 6.5), dpi=120, layout="constrained")
    if scores:
        layout: Any = [["inertia", "clusters"], ["silhouette", "clusters"]]
        panels = figure.subplot_mosaic(layout, width_ratios=[1, 2])
        for name in "inertia", "silhouette":
            _draw_scores(panels[name], name, scores, len(centers))
    _draw_clusters(panels["clusters"] if scores else figure.add_subplot(), data, centers, labels)
    figure.savefig(path)


def _draw_scores(axes: Any, name: str, scores: Sequence[KMeansScore], best: int) -> None:
    axes.plot([each.k for each in scores], [getattr(each, name) for each in scores], marker=".")
    axes.axvline(best, color="grey", linestyle=":")
    axes.set(xlabel="k", ylabel=name)
    axes.locator_params("x", integer=True)


def _draw_clusters(axes: Any, data: Dataset, centers: Floats, labels: Labels) -> None:
    """Above two dimensions, it shows the two principal components."""
    points, k = data.points, len(centers)
    shown = draw_sample(points.count, MOST_DOTS, 0)
    dots, names = points.rows_at(shown), points.columns.chosen_names
    if points.dimensions > 2:
        mean = dots.mean(axis=0, dtype=np.float64)
        plane = np.linalg.svd((dots - mean)[:: len(dots) // 2000 + 1], full_matrices=False).Vh
        plane = np.vstack([plane, np.zeros_like(mean)])[:2].T  # one point spans no plane
        dots, centers = (dots - mean) @ plane, (data.space.inward(centers) - mean) @ plane
        names = ("principal component 1", "principal component 2")
    else:
        dots = data.space.outward(dots)
    if points.dimensions == 1:
        dots, centers = np.c_[dots, labels[shown]], np.c_[centers, np.arange(k)]
        names = (names[0], "cluster")

    groups = Groups("cluster", list(map(str, range(k))), labels, repeat=True)
    groups.draw(axes, dots, shown)
    crosses = axes.scatter(*centers.T, c="black", marker="X", s=60, edgecolors="white")
    crosses.set_label("centers")
    groups.explain(axes.figure, crosses)
    some = f" ({len(dots):,} shown)" * (len(dots) < points.count)
    axes.set_title(f"{k} clusters of {points.count:,} points{some}")
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1], parse_math=False)
