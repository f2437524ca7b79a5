"""Prints a map as a table, and draws it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from dryas.apps.dots import MOST_DOTS, Groups, Measure
from dryas.formats.names import as_cell

_AXES = "xyz"


def print_table(ids: Sequence[str], coordinates: NDArray[Any], file: TextIO, sep: str) -> None:
    print("id", *_AXES[: coordinates.shape[1]], sep=sep, file=file)
    names = (as_cell(name, sep) for name in ids)
    columns = (map("{:.7g}".format, column.tolist()) for column in coordinates.T)
    file.writelines(f"{sep.join(row)}\n" for row in zip(names, *columns, strict=True))


def save_plot(
    path: Path, coordinates: NDArray[Any], colouring: Groups | Measure, has_key: bool, title: str
) -> None:
    """A map in three dimensions is shown from two sides."""
    from matplotlib.figure import Figure

    # In random order, so that no group hides the ones before it.
    shown = np.random.default_rng(0).permutation(len(coordinates))[:MOST_DOTS]
    views = coordinates.shape[1] - 1
    figure = Figure(figsize=(3.5 + 5.5 * views, 6.5), dpi=120, layout="constrained")
    for axis in range(1, views + 1):
        axes = figure.add_subplot(1, views, axis, xlabel="x", ylabel=_AXES[axis])
        axes.set_aspect("equal", adjustable="datalim")
        colouring.draw(axes, coordinates[shown][:, [0, axis]], shown)
    figure.suptitle(title + f" ({len(shown):,} shown)" * (len(shown) < len(coordinates)))
    if has_key:
        colouring.explain(figure)
    figure.savefig(path)
