"""The sums that Lloyd's algorithm needs. Each center's points are added in their order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.nearest import (
    Codebook,
    Doubles,
    Floats,
    Labels,
    judge,
    rows_with_room,
    workspace,
)
from dryas.kernels.simd import CACHE_LINE, SHORT_LANES, item, multiply_add, round_up, store


class Tally(NamedTuple):
    """A point adds `row × keep + shift` to its center's sums.

    That takes the origin from it, drops what is read past its end, and counts it in column d.
    """

    sums: Doubles  # (k, width), where no load or store straddles a cache line
    keep: Doubles
    shift: Doubles


def cluster_totals(points: Floats, book: Codebook, masses: Doubles | None = None) -> Doubles:
    """(k, d + 1): for each center, its points' sum from the origin, and then their number.

    With `masses`, each point counts that many times.
    """
    return _cluster_totals(points, book, masses)[:, : points.shape[1] + 1]


@kernel
def _cluster_totals(points: Floats, book: Codebook, masses: Any) -> Doubles:
    run, verdicts, credit = workspace(points, book)
    tally, all_of_a_run = empty_tally(book), in_order(run)
    for start in range(0, len(points), run):
        count = min(run, len(points) - start)
        rows = rows_with_room(points, start, count)
        credit = judge(rows, count, credit, verdicts, book, book.sieve, book.singles)
        add_up(rows, all_of_a_run[:count], verdicts.labels, masses, start, tally)
    return tally.sums


@subroutine
def empty_tally(book: Codebook) -> Tally:
    d, k = book.columns.shape
    width = round_up(d + 1, 4 if d < 4 else 8)
    keep, shift = np.zeros(width), np.zeros(width)
    for j in range(d):
        keep[j], shift[j] = 1, -book.origin[j]
    shift[d] = 1
    sums = simd.aligned(np.zeros(k * width + CACHE_LINE))[: k * width]
    return Tally(sums.reshape(k, width), keep, shift)


@subroutine
def in_order(count: int) -> NDArray[np.int32]:
    positions = np.empty(count, np.int32)
    for i in range(count):
        positions[i] = i
    return positions


@subroutine
def add_up(
    rows: Floats, chosen: NDArray[np.int32], labels: Labels, masses: Any, start: int, tally: Tally
) -> None:
    """Adds the chosen rows, whose masses begin at `start`: by registers, and then by quads."""
    sums, keep, shift = tally
    d, width = rows.shape[1], len(shift)
    wide = d - d % SHORT_LANES
    for place in range(len(chosen) if wide else 0):
        i = chosen[place]
        for j in range(0, wide, SHORT_LANES):
            offset = simd.double(simd.load_short(rows, i * d + j)) + simd.load_short(shift, j)
            if masses is not None:  # which is settled when it is compiled
                offset = offset * item(masses, start + i)
            at = item(labels, i) * width + j
            store(sums, at, simd.load_short(sums, at) + offset)
    for j in range(wide, d + 1, 4):
        factor, term = simd.load_quad(keep, j), simd.load_quad(shift, j)
        for place in range(len(chosen)):
            i = chosen[place]
            offset = multiply_add(simd.load_quad(rows, i * d + j), factor, term)
            if masses is not None:
                offset = offset * item(masses, start + i)
            at = item(labels, i) * width + j
            store(sums, at, simd.load_quad(sums, at) + offset)
