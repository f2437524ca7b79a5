"""`kmeans`: checks the request, runs each start to its end, and writes the best."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.checkpoints import checksum
from dryas.apps.clustering import outputs, starts
from dryas.apps.clustering.lloyd import label, lloyd
from dryas.apps.options import Output, check_tol, check_whole, column_names, path_of
from dryas.apps.points import Points, describe_source, load_points
from dryas.errors import InputError, warn
from dryas.formats.csv_layout import Hints
from dryas.formats.files import find_files, is_paths
from dryas.kernels.nearest import MOST_CENTERS
from dryas.system.atomic import replacing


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
    check_whole("k", k, 1)
    check_whole("seed", seed, 0)
    check_whole("restarts", restarts, 1)
    check_whole("max_iter", max_iter, 0)
    if k > MOST_CENTERS:
        raise InputError(f"k may be at most {MOST_CENTERS:,}, not {k:,}")
    check_tol(tol)
    method = _start_method(init)
    if restarts > 1 and method != "kmeans++":
        raise InputError("restarts would repeat the same start; leave it out, or use kmeans++")
    asked = {"centers": output, "labels": labels, "plot": plot}
    paths = {name: path for name, each in asked.items() if (path := path_of(each))}
    outputs.check_outputs(paths, find_files(points) if is_paths(points) else [])

    data = load_points(points, int(k), column_names(columns), Hints(header, encoding=encoding))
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
    _write(best, data, paths)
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


def _write(result: KMeansResult, points: Points, paths: dict[str, Path]) -> None:
    with replacing(list(paths.values())) as drafts:
        for name, draft in zip(paths, drafts, strict=True):
            if name == "plot":
                outputs.save_plot(draft, points, result.centers)
            elif draft.suffix.lower() == ".npy":
                with draft.open("wb") as file:  # given a name, NumPy might add to it
                    np.save(file, result.centers if name == "centers" else result.labels)
            elif name == "centers":
                outputs.save_centers(draft, result.centers, result.columns)
            else:
                outputs.save_labels(draft, result.labels)
