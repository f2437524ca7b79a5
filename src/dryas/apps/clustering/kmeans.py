"""`kmeans`: checks the request, fits each k, and labels the points by the best."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dryas.apps.clustering import dataset, starts
from dryas.apps.clustering.choosing import KMeansScore, scores_of, values_of
from dryas.apps.clustering.dataset import Dataset
from dryas.apps.clustering.fitting import Fit, Fitting, check_enough_points
from dryas.apps.clustering.lloyd import label
from dryas.apps.clustering.outputs import Outputs
from dryas.apps.clustering.saved import Saved, read_saved
from dryas.apps.clustering.space import Space
from dryas.apps.dots import count_each
from dryas.apps.options import column_names
from dryas.apps.outputs import Output
from dryas.apps.point_columns import Choice
from dryas.errors import InputError, warn
from dryas.formats.csv_layout import Hints


@dataclass(frozen=True, eq=False)
class KMeansResult:
    """What `kmeans` returns.

    Attributes:
        centers: An array of shape (k, d) in the input's units. It is float32 if the points are.
        labels: The number of each point's nearest center, in input order; −1 for a dropped row.
        inertia: The weighted sum of the squared distances to those centers, or of 1 − cosine.
        rounds: The number of rounds.
        converged: Whether the centers came to rest before the round limit.
        columns: The names of the coordinates, if the input has any.
        left_out: The columns that hold no coordinates.
        title_rows: How many rows of text above the table were skipped.
        resumed_at: How many rounds came from a checkpoint.
        scales: With `standardize`, the columns' means and standard deviations, in two rows.
        scores: A score for each k, if several were tried.
        metric: "euclidean" or "cosine".
    """

    centers: NDArray[Any]
    labels: NDArray[np.int32]
    inertia: float
    rounds: int
    converged: bool
    columns: tuple[str, ...] | None
    left_out: tuple[str, ...]
    title_rows: int
    resumed_at: int
    scales: NDArray[np.float64] | None = None
    scores: tuple[KMeansScore, ...] = ()
    metric: str = "euclidean"

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of points in each cluster."""
        return count_each(self.labels, len(self.centers))

    @property
    def dropped(self) -> int:
        """The number of rows that `drop_missing` skipped."""
        return int(np.count_nonzero(self.labels < 0))


def kmeans(
    points: Any,
    k: int | str | Iterable[int] | None = None,
    *,
    init: Any = "kmeans++",
    seed: int = 0,
    restarts: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    standardize: bool = False,
    drop_missing: bool = False,
    weights: Any = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    columns: Sequence[str] | str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    output: Output = None,
    labels: Output = None,
    table: Output = None,
    plot: Output = None,
    checkpoint: Output = None,
) -> KMeansResult:
    """Cluster points by exact k-means. The files that it writes appear together or not at all.

    Args:
        points: Paths, an array, a data frame, an Arrow table or a query.
        k: The number of clusters. Of several, such as `range(2, 21)` or "2-20", the one with the
            best silhouette wins. It may be left out if `init` gives the centers.
        init: "kmeans++", "random", "first", or centers as an array, a file or an earlier result.
        seed: The seed of a random start.
        restarts: How many seeded starts to try. The one with the least inertia wins.
        max_iter: The round limit. With 0, the centers of `init` only label the points.
        tol: Rounds stop when the centers' squared steps add up to this share of the mean variance.
        standardize: Give every column the mean 0 and the standard deviation 1 first.
        drop_missing: Skip the rows that lack a value, which would otherwise be an error.
        weights: How many times each row counts, as a column's name or a number for each row.
        metric: "cosine" compares only the directions of the points.
        columns: The coordinates, as names or positions from 1. By default all numbers are.
        header: Whether the first row of text has names. By default dryas finds out.
        delimiter: The character between the columns of text. By default dryas finds it.
        encoding: The encoding of text files.
        output: A file for the centers: `.csv`, `.tsv` or `.npy`.
        labels: A file for each point's cluster, as text or `.npy`.
        table: A file for the input's rows, with their cluster and distance added.
        plot: A file for a picture of the clusters.
        checkpoint: A folder in which to save the rounds. The same call continues from there.

    >>> dryas.apps.kmeans([0.0, 1.0, 10.0, 11.0], 2, init="first").centers
    array([[ 0.5],
           [10.5]])
    """
    fitting = Fitting(starts.method_of(init), seed, restarts, max_iter, tol)
    if (measure := str(metric).lower()) not in ("euclidean", "cosine"):
        raise InputError(f"metric must be euclidean or cosine, not {metric!r}")
    hints = Hints(header, delimiter=delimiter, encoding=encoding)
    outputs = Outputs(points, hints, output, labels, table, plot)
    saved = read_saved(init, encoding) if fitting.method == "given" else None
    if k is None and saved is None:
        raise InputError("k is missing; give the number of clusters, or a range such as 2-20")
    ks = values_of(len(saved.centers) if saved and k is None else k)
    if saved and ks[1:]:
        raise InputError("given centers settle k; give one value, or leave it out")

    if saved and saved.is_cosine and fitting.only_labels:
        measure = "cosine"
    by_direction = measure == "cosine" and not standardize
    is_complete = dataset.has_direction if by_direction else dataset.is_finite
    choice = Choice(column_names(columns), like=saved.names if saved else ())
    data = dataset.load_dataset(
        points, ks[-1], choice, hints, weights, is_complete if drop_missing else None
    )
    check_enough_points(data, 1 if fitting.only_labels else ks[-1])
    saved = saved and saved.matched(data.points, ks[-1])
    scales = _scales(data, standardize, saved if fitting.only_labels else None)
    if scales is None and max_iter and ks != [1]:
        remedy = "pass --standardize, or leave it out with --columns"
        dataset.warn_of_dominant_column(data.points, data.points.variances, remedy)
    data = dataset.moved(data, Space(scales, measure == "cosine"))

    if ks[1:]:
        (centers, loop), scores = _best_k(data, ks, fitting, checkpoint)
    else:
        (centers, loop), scores = fitting.best(data, ks[0], saved and saved.centers, checkpoint), ()
    own_labels, inertia = label(data, centers)
    chosen = data.points.columns
    result = KMeansResult(
        centers,
        data.for_each_row(own_labels),
        inertia,
        loop.rounds,
        loop.converged,
        chosen.chosen_names if chosen.named else None,
        chosen.left_out,
        data.points.title_rows,
        loop.resumed_at,
        scales,
        scores,
        measure,
    )
    outputs.write(data, result, own_labels)
    return result


def _scales(data: Dataset, standardize: bool, labeller: Saved | None) -> Any:
    """New points must be scaled as the fitted ones were, and not by their own spread."""
    if labeller and labeller.scales is not None:
        return labeller.scales
    if labeller and standardize:
        warn(
            f"{labeller.where} has no saved scales, so these points are standardized by their own "
            "spread, and may get other labels than in the fit; give the result or the file that "
            "a run with --standardize made"
        )
    elif labeller and len(labeller.centers) > 2:
        remedy = "if --standardize made these centers, give their file with its scales beside it"
        dataset.warn_of_dominant_column(data.points, labeller.centers.var(axis=0), remedy)
    return dataset.scales_of(data) if standardize else None


def _best_k(
    data: Dataset, ks: list[int], fitting: Fitting, checkpoint: Output
) -> tuple[Fit, tuple[KMeansScore, ...]]:
    """Of equal silhouettes, the least k wins."""
    fits = [
        fitting.best(data, k, None, checkpoint and os.path.join(checkpoint, f"k-{k}")) for k in ks
    ]
    scores = scores_of(data, [fit.centers for fit in fits], fitting.seed)
    best = np.nan_to_num([score.silhouette for score in scores], nan=-2).argmax()
    return fits[best], tuple(scores)
