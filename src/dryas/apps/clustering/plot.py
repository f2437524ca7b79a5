"""A scatter plot of the clusters. Above two dimensions, it shows the two principal components."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from dryas.apps.clustering.lloyd import amid
from dryas.apps.clustering.points import Points
from dryas.errors import InputError
from dryas.kernels.nearest import Floats, codebook, nearest

_MOST_POINTS = 20_000
_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot draw to {path}; end its name in .png, .svg or .pdf")
    if find_spec("matplotlib") is None:
        raise InputError("a plot needs Matplotlib; run: pip install matplotlib")


def save_plot(path: Path, points: Points, centers: Floats) -> None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    stride = -(-points.count // _MOST_POINTS)
    sample = points.query.map_batches(partial(_every, stride), releases_gil=True).to_numpy()
    sample.flags.writeable = False
    labels, _ = nearest(sample, codebook(centers, amid(centers, points.dtype)))
    names = points.columns.chosen_names
    if points.dimensions == 1:
        sample, centers = np.c_[sample, labels], np.c_[centers, np.arange(len(centers))]
        names = (names[0], "cluster")
    elif points.dimensions > 2:
        mean = sample.mean(axis=0, dtype=np.float64)
        plane = np.linalg.svd((sample - mean)[:: len(sample) // 2000 + 1], full_matrices=False).Vh
        plane = np.vstack([plane, np.zeros_like(mean)])[:2].T  # one point spans no plane
        sample, centers = (sample - mean) @ plane, (centers - mean) @ plane
        names = ("principal component 1", "principal component 2")

    figure = Figure(figsize=(8, 6.5), dpi=120, layout="constrained")
    axes = figure.add_subplot()
    colors = colormaps["tab20"]((2 * labels + labels // 10) % 20)  # the strong shades first
    size = float(np.clip(20_000 / len(sample), 2, 30))
    axes.scatter(sample[:, 0], sample[:, 1], c=colors, s=size, linewidths=0, rasterized=True)
    x, y = centers.T
    axes.scatter(x, y, c="black", marker="X", s=60, edgecolors="white", label="centers")
    shown = "" if stride == 1 else f" ({len(sample):,} shown)"
    axes.set_title(f"{len(centers)} clusters of {points.count:,} points{shown}")
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1], parse_math=False)
    figure.legend(loc="outside upper right", frameon=False)
    figure.savefig(path)


def _every(stride: int, points: Floats) -> Any:
    return points[::stride]
