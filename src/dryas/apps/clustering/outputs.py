"""Writes centers, labels and a plot, and refuses beforehand what could not be written."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from dryas.apps.clustering.lloyd import amid
from dryas.apps.plots import MOST_DOTS, check_plot, draw_dots
from dryas.apps.points import Points
from dryas.errors import InputError
from dryas.formats.names import as_cell, as_plain_text
from dryas.kernels.nearest import Floats, Labels, codebook, nearest
from dryas.system.atomic import check_writable

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": " "}
_LABELS_AT_A_TIME = 1 << 16


def check_outputs(paths: dict[str, Path], inputs: Sequence[str]) -> None:
    """`paths` has those of "centers", "labels" and "plot" that are asked for."""
    if (centers := paths.get("centers")) and centers.suffix.lower() not in (*_DELIMITERS, ".npy"):
        raise InputError(f"cannot write centers to {centers}; end its name in .csv, .tsv or .npy")
    check_writable(list(paths.values()), inputs)
    for path in paths.values():
        if path.suffix.lower() in (".gz", ".parquet", ".xlsx"):
            raise InputError(f"cannot write {path}; end its name in .txt, .csv or .npy")
    if "plot" in paths:
        check_plot(paths["plot"])


def save_centers(path: Path, centers: Floats, names: Sequence[str] | None) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        print_centers(file, centers, names, _DELIMITERS[path.suffix.lower()])


def print_centers(
    file: TextIO, centers: Floats, names: Sequence[str] | None, delimiter: str = ","
) -> None:
    """The shortest digits that read back as the same numbers."""
    if names:
        print(*(as_cell(as_plain_text(n), delimiter) for n in names), sep=delimiter, file=file)
    file.writelines(f"{delimiter.join(map(str, center))}\n" for center in centers)


def save_labels(path: Path, labels: Labels) -> None:
    lines = [f"{label}\n" for label in range(labels.max() + 1)]
    with path.open("w", encoding="ascii") as file:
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
