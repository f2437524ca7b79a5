"""`kmeans`: checks the request, runs each start to its end, and writes the best."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.clustering import outputs, starts
from dryas.apps.clustering.lloyd import label, lloyd
from dryas.apps.options import check_tol, check_whole, checksum, column_names
from dryas.apps.outputs import Output, path_of, plot_path, save_table
from dryas.apps.points import Points, describe_source, load_points
from dryas.errors import InputError, warn
from dryas.formats.compression import split_name
from dryas.formats.csv_layout import Hints
from dryas.formats.files import find_files, is_paths
from dryas.kernels.nearest import MOST_CENTERS
from dryas.system.atomic import check_writable, replacing


@dataclass(frozen=True, eq=False)
class KMeansResult:
    centers: NDArray[Any]  # (k, d); float32 if the points are
    labels: NDArray[np.int32]  # each point's nearest center, in input order
    inertia: float  # the sum of squared distances to those centers
    rounds: int
    converged: bool  # the centers came to rest before the round limit
    columns: tuple[str, ...] | None  # the coordinates' names, if the input has any
    left_out: tuple[str, ...]  # columns that hold no coordinates
    title_rows: int  # rows of text above the table, which were skipped
    resumed_at: int  # the rounds that came from a checkpoint


def kmeans(
    points: Any,
    k: int,
    *,
    init: Any = "kmeans++",
    seed: int = 0,
    restarts: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    columns: Sequence[str] | str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    output: Output = None,
    labels: Output = None,
    plot: Output = None,
    checkpoint: Output = None,
) -> KMeansResult:
    """Cluster points, from paths, an array or a query, by exact Lloyd rounds.

    `init` is "kmeans++", "first", or the centers as an array or a file. Of `restarts` seeded
    starts, the least inertia wins. Rounds stop at `max_iter`, or when the centers' squared steps
    add up to at most `tol` times the mean variance of the coordinates. `output`, `labels` and
    `plot` name files to write; they appear together or not at all. With a `checkpoint` folder, the
    same call continues where a stopped one was.

    >>> dryas.apps.kmeans([0.0, 1.0, 10.0, 11.0], 2, init="first").centers
    array([[ 0.5],
           [10.5]])
    """
    check_whole("k", k, 1, MOST_CENTERS)
    check_whole("seed", seed, 0)
    check_whole("restarts", restarts, 1)
    check_whole("max_iter", max_iter, 0)
    check_tol(tol)
    method = _start_method(init)
    if restarts > 1 and method != "kmeans++":
        raise InputError("restarts would repeat the same start; leave it out, or use kmeans++")
    table, picture = path_of(output, (".csv", ".tsv", ".txt", ".npy")), plot_path(plot)
    if (listing := path_of(labels)) and split_name(listing)[0] in (".parquet", ".xlsx"):
        raise InputError(f"cannot write {listing}; end its name in .txt, .csv or .npy")
    paths = [path for path in (table, listing, picture) if path]
    check_writable(paths, find_files(points) if is_paths(points) else [])

    hints = Hints(header, delimiter=delimiter, encoding=encoding)
    data = load_points(points, int(k), column_names(columns), hints)
    if k > data.count:
        raise InputError(
            f"k is {k}, but {describe_source(data.files)} has only {data.count} points; lower k"
        )
    given = starts.given_centers(init, data, k, encoding) if method == "given" else None

    key = None
    if checkpoint is not None:
        checksums = data.query.map_batches(checksum, releases_gil=True).collect()
        key = {"the input": checksums, "k": int(k), "tol": float(tol), "the seed": int(seed)}
        key["init"] = method, given

    def run(restart: int) -> KMeansResult:
        if method == "kmeans++":
            start = starts.kmeans_plus_plus(data, k, np.random.default_rng([seed, restart]))
        else:
            start = np.array(data.query.take(k), np.float64) if given is None else given
        folder = checkpoint
        if checkpoint is not None and restart:
            folder = os.path.join(checkpoint, f"start-{restart}")
        return _result(data, lloyd(data, start, max_iter, tol, folder, key))

    if (distinct := starts.few_distinct_points(data, k)) is not None:
        warn(f"there are only {len(distinct)} distinct points, so {k} centers include repeats")
        at_rest = np.resize(distinct, (k, data.dimensions)), 0.0
        best = _result(data, dryas.Loop(at_rest, rounds=0, converged=True))
    else:
        best = min(map(run, range(restarts)), key=lambda result: result.inertia)
    with replacing(paths) as drafts:
        for path, draft in zip(paths, drafts, strict=True):
            if path == table:
                print_rows = partial(outputs.print_centers, best.centers, best.columns)
                save_table(path, draft, best.centers, print_rows)
            elif path == listing:
                save_table(path, draft, best.labels, partial(outputs.print_labels, best.labels))
            else:
                outputs.save_plot(draft, data, best.centers)
    return best


def _start_method(init: Any) -> str:
    if not isinstance(init, str):
        return "given"
    name = init.lower().replace("k-means", "kmeans")
    if name in ("kmeans++", "first"):
        return name
    if not os.path.exists(os.path.expanduser(init)):
        raise InputError(f"init must be kmeans++, first or a file of centers; {init} is none")
    return "given"


def _result(points: Points, loop: dryas.Loop[Any]) -> KMeansResult:
    rounded = loop.state[0].astype(points.dtype)
    names = points.columns.chosen_names if points.columns.named else None
    return KMeansResult(
        rounded,
        *label(points, rounded),
        loop.rounds,
        loop.converged,
        names,
        points.columns.left_out,
        points.title_rows,
        loop.resumed_at,
    )
