"""Scatter plots whose dots are coloured by group or by a measure, with a key to the colours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_DOTS = 20_000
_COLOURS = 40
_FAINT = "#dddddd"


class Groups:
    """`members` has each item's position in `names`, or −1 if it has none.

    Where there are more groups than colours, the smallest are grey, unless colours may `repeat`.
    """

    def __init__(
        self, title: str, names: Sequence[str], members: NDArray[Any], *, repeat: bool = False
    ) -> None:
        self._title, self._names, self._members, self._repeat = title, names, members, repeat
        self._sizes = count_each(members, len(names))
        self._by_size = np.argsort(-self._sizes, kind="stable")

    def draw(self, axes: Any, places: NDArray[Any], items: NDArray[np.intp]) -> None:
        _scatter(axes, places, c=self._colours()[self._members[items]])

    def explain(self, figure: Any, *others: Any) -> None:
        """A legend of the largest groups, no two of which share a colour, and of `others`."""
        from matplotlib.lines import Line2D

        colours, largest = self._colours(), np.sort(self._by_size[:_COLOURS])
        entries = [(self._names[g][:40], self._sizes[g], colours[g]) for g in largest]
        if unlabelled := len(self._members) - self._sizes.sum():
            entries.append(("no label", unlabelled, colours[-1]))
        dots = [Line2D([], [], color=colour, marker="o", ls="") for _, _, colour in entries]
        texts = [_literal(f"{name} ({size:,})") for name, size, _ in entries]
        some = f", the {len(largest)} largest of {len(self._names):,}"
        figure.legend(
            [*dots, *others],
            [*texts, *(other.get_label() for other in others)],
            title=_literal(self._title + some * (len(largest) < len(self._names))),
            loc="outside right center",
            ncols=1 + (len(entries) > 22),
            frameon=False,
        )

    def _colours(self) -> NDArray[Any]:
        """Of each group, and last that of no group."""
        from matplotlib import colormaps, colors

        strong_first = np.argsort(np.arange(20) % 2, kind="stable")
        palette = np.vstack([colormaps[name](strong_first) for name in ("tab20", "tab20b")])
        turn = np.arange(len(self._names))
        if len(turn) > _COLOURS:
            turn = np.argsort(self._by_size)
        turn = turn % _COLOURS if self._repeat else turn.clip(max=_COLOURS)
        return np.vstack([palette, colors.to_rgba(_FAINT)]).take(np.append(turn, _COLOURS), axis=0)


class Measure:
    """`values` has a number for each item, or NaN."""

    def __init__(self, title: str, values: NDArray[np.float64]) -> None:
        self._title, self._values = title, values

    def draw(self, axes: Any, places: NDArray[Any], items: NDArray[np.intp]) -> None:
        from matplotlib import colormaps

        shades = colormaps["viridis"].with_extremes(bad=_FAINT)
        _scatter(axes, places, c=self._values[items], cmap=shades, plotnonfinite=True)

    def explain(self, figure: Any) -> None:
        dots = figure.axes[0].collections[0]
        figure.colorbar(dots, ax=figure.axes, label=_literal(self._title))


def count_each(members: NDArray[Any], groups: int) -> NDArray[np.int64]:
    """Those of −1 are left out. It goes in parts, since NumPy would copy them all to int64."""
    parts = np.array_split(members, 1 + (len(members) >> 20))
    return np.array(sum(np.bincount(part + 1, minlength=groups + 1)[1:] for part in parts))


def _scatter(axes: Any, places: NDArray[Any], **colouring: Any) -> None:
    size = float(np.clip(20_000 / len(places), 2, 30))
    axes.scatter(*places.T, s=size, linewidths=0, rasterized=True, **colouring)


def _literal(text: str) -> str:
    """Matplotlib would read mathematics between dollars."""
    return text.replace("$", r"\$")
