"""Prints a map as a table, and draws it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from dryas.apps.outputs import MOST_DOTS, colours, draw_dots
from dryas.formats.names import as_cell, as_plain_text

_AXES = "xyz"
_MOST_NAMED_FILES = 20


def print_table(ids: Sequence[str], coordinates: NDArray[Any], file: TextIO, sep: str) -> None:
    print("id", *_AXES[: coordinates.shape[1]], sep=sep, file=file)
    names = (as_cell(as_plain_text(name), sep) for name in ids)
    columns = (map("{:.7g}".format, column.tolist()) for column in coordinates.T)
    file.writelines(f"{sep.join(row)}\n" for row in zip(names, *columns, strict=True))


def save_plot(
    path: Path, coordinates: NDArray[Any], sources: NDArray[Any], files: Sequence[str], title: str
) -> None:
    """A map in three dimensions is shown from two sides."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    # In random order, so that no file hides the ones before it.
    shown = np.random.default_rng(0).permutation(len(coordinates))[:MOST_DOTS]
    views = coordinates.shape[1] - 1
    figure = Figure(figsize=(2.5 + 5.5 * views, 6.5), dpi=120, layout="constrained")
    for axis in range(1, views + 1):
        axes = figure.add_subplot(1, views, axis, xlabel="x", ylabel=_AXES[axis])
        axes.set_aspect("equal", adjustable="datalim")
        draw_dots(axes, coordinates[shown, 0], coordinates[shown, axis], sources[shown])
    figure.suptitle(title + f" ({len(shown):,} shown)" * (len(shown) < len(coordinates)))
    if 1 < len(files) <= _MOST_NAMED_FILES:
        names = [os.path.basename(file) for file in files]
        names = names if len(set(names)) == len(names) else list(files)
        dots = [Line2D([], [], color=c, marker="o", ls="") for c in colours(np.arange(len(files)))]
        plain = [name.replace("$", r"\$") for name in names]
        figure.legend(dots, plain, loc="outside right center", frameon=False)
    figure.savefig(path)
