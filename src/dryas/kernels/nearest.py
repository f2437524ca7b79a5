"""The nearest center of each point.

A point's label is *defined* by its squared distances in float64, summed in column order; a tie goes
to the lower center. Nearly every label is *found* more cheaply, by `scores`, `grid_scores` or
the `sieve`, which leave to the definition any point that is too close to call. So no label depends
on the CPU.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.distances import label_by_definition, squared_distance
from dryas.kernels.grid_scores import Grid, grid_for, score_on_grid
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.scores import Floats as Floats
from dryas.kernels.scores import Verdicts, score, weights_of
from dryas.kernels.sieve import Sieve, sieve_for, sift
from dryas.kernels.simd import CACHE_LINE, item, round_up

Doubles = NDArray[np.float64]
Labels = NDArray[np.int32]
Credits = NDArray[np.int64]  # of the shortcut in integers, and of that in float32

MOST_CENTERS = 1 << 24  # a label is carried in a float32 lane
LONGEST_TILE = 64  # points
RUN_BYTES = 1 << 15  # of points, which are still in the cache when they are summed
_DEARER = 24  # how many scores it takes to measure one distance
_CREDIT = 16  # points that a shortcut may fail on before it has saved anything


class Codebook(NamedTuple):
    """k centers of d coordinates, laid out for the kernels on this CPU.

    The last three are shortcuts. Each is taken for as long as it leaves few points undecided, and
    then the next takes over, or at last `weights`.
    """

    origin: Floats  # d, rounded up to 4
    columns: Doubles  # (d, k): the centers themselves
    weights: Floats  # of `weights_of`, in the points' type
    sieve: Sieve | None  # which goes without the other two
    grid: Grid | None
    singles: Floats | None  # the weights in float32, where the points are float64

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the centers and the origin travel. Their receiver lays them out for its own CPU."""
        return codebook, (self.columns.T, self.origin[: len(self.columns)])


def codebook(centers: Doubles, origin: Floats) -> Codebook:
    """`origin` (d,) has the points' type. Anywhere is right, and amid the centers is fast."""
    columns = np.array(centers.T, np.float64, order="C")
    padded = np.zeros(len(origin) + -len(origin) % 4, origin.dtype)
    padded[: len(origin)] = origin
    weights, sieve = weights_of(columns, padded), sieve_for(centers, origin)
    with np.errstate(over="ignore"):
        singles = weights.astype(np.float32)
    for array in (padded, columns, weights, singles, *(sieve or ())):
        array.flags.writeable = False  # as some engines deliver them, so one compilation serves
    grid = None if sieve else grid_for(weights)
    if origin.dtype == np.float32:
        return Codebook(padded, columns, singles, sieve, grid, None)
    return Codebook(padded, columns, weights, sieve, grid, None if sieve else singles)


def nearest(points: Floats, book: Codebook) -> tuple[Labels, Doubles]:
    """Each point's label, and its squared distance from that center."""
    return _nearest(points, book)


@kernel
def _nearest(points: Floats, book: Codebook) -> tuple[Labels, Doubles]:
    n, d = points.shape
    run, verdicts, credits = workspace(points, book, RUN_BYTES)
    labels, distances = np.empty(n, np.int32), np.empty(n)
    centers = centers_of(book)
    for start in range(0, n, run):
        count = min(run, n - start)
        rows = rows_with_room(points, start, count)
        judge(rows, count, credits, verdicts, book, book.sieve, book.grid, book.singles)
        own_labels, own_distances = labels[start:], distances[start:]
        for i in range(count):
            own_labels[i] = center = verdicts.labels[i]
            own_distances[i] = squared_distance(rows, i * d, centers, center * d, d)
    return labels, distances


@subroutine
def judge(
    rows: Floats,
    count: int,
    credits: Credits,
    verdicts: Verdicts,
    book: Codebook,
    sieve: Any,
    grid: Any,
    singles: Any,
) -> None:
    """Labels every row. A credit is how many more distances a shortcut may leave to be measured.

    The book's shortcuts come apart, so that None is not compiled.
    """
    origin, columns, weights = book.origin, book.columns, book.weights
    (d, k), labels = columns.shape, verdicts.labels
    saved, left, is_done = count * k // _DEARER, 0, False
    if sieve is not None and credits[0] > 0:
        left, is_done = sift(rows, count, sieve, verdicts), True
        credits[0] += saved - left
    if grid is not None and credits[0] > 0:
        left = score_on_grid(rows, count, origin, grid, verdicts)
        credits[0] += saved - k * left
        is_done = credits[0] > 0
    if singles is not None and credits[1] > 0 and not is_done:
        left = score(rows, count, origin, singles, verdicts)
        credits[1] += saved - k * left
        is_done = credits[1] > 0
    if not is_done:
        left = score(rows, count, origin, weights, verdicts)
    if left:
        scratch = np.empty(k)
        for i in range(count):
            if item(labels, i) < 0:
                labels[i] = label_by_definition(rows, i * d, columns, scratch)


@subroutine
def workspace(points: Floats, book: Codebook, nbytes: int) -> tuple[int, Verdicts, Credits]:
    """The rows in a run of so many bytes, room for their verdicts, and the first credits."""
    d, k = book.columns.shape
    run = round_up(1 + nbytes // (d * points.itemsize), LONGEST_TILE)
    spare = simd.aligned(np.zeros(3 * run + CACHE_LINE, np.float32))
    verdicts = Verdicts(spare[:run].view(np.int32), spare[run:], spare[2 * run :])
    return run, verdicts, np.full(2, _CREDIT * k)


@subroutine
def rows_with_room(points: Floats, start: int, count: int) -> Floats:
    """These rows, with room to read whole tiles and quads: at the array's end, a padded copy."""
    n, d = points.shape
    room = round_up(count, LONGEST_TILE) + 3
    if start + room <= n:
        return points[start:]
    padded = np.zeros((room, d), points.dtype)
    for i in range(count):
        for j in range(d):
            padded[i, j] = points[start + i, j]
    return padded


@subroutine
def centers_of(book: Codebook) -> Doubles:
    d, k = book.columns.shape
    centers = np.empty((k, d))
    for center in range(k):
        for j in range(d):
            centers[center, j] = book.columns[j, center]
    return centers
