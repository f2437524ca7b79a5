"""What the applications' pictures have in common."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.errors import InputError

MOST_DOTS = 20_000
_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot draw to {path}; end its name in .png, .svg or .pdf")
    if find_spec("matplotlib") is None:
        raise InputError("a plot needs Matplotlib; run: pip install matplotlib")


def colours(labels: NDArray[Any]) -> Any:
    from matplotlib import colormaps

    return colormaps["tab20"]((2 * labels + labels // 10) % 20)  # the strong shades first


def draw_dots(axes: Any, x: NDArray[Any], y: NDArray[Any], labels: NDArray[Any]) -> None:
    size = float(np.clip(20_000 / len(x), 2, 30))
    axes.scatter(x, y, c=colours(labels), s=size, linewidths=0, rasterized=True)
