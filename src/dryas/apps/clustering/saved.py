"""Centers from an earlier run, or the user's own, with the scales that they were fitted in."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dryas.apps.point_columns import Choice
from dryas.apps.points import Points, describe_source, load_points
from dryas.errors import InputError, warn
from dryas.formats.compression import split_name
from dryas.formats.csv_layout import Hints
from dryas.formats.files import is_paths
from dryas.formats.names import listed
from dryas.kernels.nearest import Doubles


class Saved(NamedTuple):
    centers: Doubles
    scales: Doubles | None
    names: Sequence[str]  # of the coordinates, if they have any
    where: str
    is_cosine: bool = False  # which only a result can tell

    def matched(self, points: Points, k: int) -> "Saved":
        """Where both have a header, columns are matched by name."""
        wanted, order = points.columns.chosen_names, list(range(self.centers.shape[1]))
        both_are_named = points.columns.named and self.names
        if both_are_named and set(wanted) <= set(self.names):
            order = list(map(self.names.index, wanted))
        if (len(self.centers), len(order)) != (k, points.dimensions):
            is_a_row = (points.count, points.dimensions) == (len(order), 1)
            raise InputError(
                f"{self.where} has {len(self.centers)} centers of {len(order)} coordinates, but k "
                f"is {k} and the points have {points.dimensions} ({listed(wanted)}); "
                f"make them agree{', and give one point as a table of one row' * is_a_row}"
            )
        used = [self.names[position] for position in order] if both_are_named else wanted
        if [name.casefold() for name in used] != [name.casefold() for name in wanted]:
            warn(f"{self.where} has {listed(used)}, which are taken for {listed(wanted)} in turn")
        scales = None if self.scales is None else self.scales.take(order, axis=1)
        return self._replace(centers=self.centers.take(order, axis=1), scales=scales)


def scales_path(centers: Path) -> Path:
    """centers.dryas-scales.csv for centers.csv."""
    at = centers.name.lower().rindex(split_name(centers)[0])
    return centers.with_name(f"{centers.name[:at]}.dryas-scales{centers.name[at:]}")


def read_saved(init: Any, encoding: str) -> Saved:
    """`init` is a result, an array or a file."""
    if hasattr(type(init), "scales"):
        centers = init.centers.astype(np.float64)
        return Saved(centers, init.scales, init.columns or (), "init", init.metric == "cosine")
    given = load_points(init, 1, Choice(), Hints(encoding=encoding))
    names = given.columns.chosen_names if given.columns.named else ()
    scales = None
    if len(given.files) == 1 and os.path.exists(path := scales_path(Path(given.files[0]))):
        hints = Hints(given.columns.named)
        scales = _as_doubles(load_points(path, 1, Choice(names or None), hints))
        if scales.shape != (2, given.dimensions) or not (scales[1] > 0).all():
            raise InputError(f"{path} does not have the means and deviations of these centers")
    where = describe_source(given.files) if is_paths(init) else "init"
    return Saved(_as_doubles(given), scales, names, where)


def _as_doubles(points: Points) -> Doubles:
    return np.array(points.query.to_numpy(), np.float64)
