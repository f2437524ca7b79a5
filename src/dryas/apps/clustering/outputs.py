"""Prints centers and labels, and draws the clusters."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from dryas.apps.clustering.lloyd import amid
from dryas.apps.outputs import MOST_DOTS, draw_dots
from dryas.apps.points import Points
from dryas.formats.names import as_cell, as_plain_text
from dryas.kernels.nearest import Floats, Labels, codebook, nearest

_LABELS_AT_A_TIME = 1 << 16


def print_centers(centers: Floats, names: Sequence[str] | None, file: TextIO, sep: str) -> None:
    """The shortest digits that read back as the same numbers."""
    if names:
        print(*(as_cell(as_plain_text(name), sep) for name in names), sep=sep, file=file)
    file.writelines(f"{sep.join(map(str, center))}\n" for center in centers)


def print_labels(labels: Labels, file: TextIO, sep: str) -> None:
    """One on each line, so `sep` goes unused."""
    lines = [f"{label}\n" for label in range(labels.max() + 1)]
    for start in range(0, len(labels), _LABELS_AT_A_TIME):
        some = labels[start : start + _LABELS_AT_A_TIME].tolist()
        file.write("".join([lines[label] for label in some]))


def save_plot(path: Path, points: Points, centers: Floats) -> None:
    """A scatter plot. Above two dimensions, it shows the two principal components."""
    from matplotlib.figure import Figure

    stride = -(-points.count // MOST_DOTS)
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
    draw_dots(axes, sample[:, 0], sample[:, 1], labels)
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
