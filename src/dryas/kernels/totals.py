"""The sums that Lloyd's algorithm needs. Each center's points are added in their order."""

from typing import Any, NamedTuple

import numpy as np

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.nearest import (
    RUN_BYTES,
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
    run, verdicts, credits = workspace(points, book, RUN_BYTES)
    tally = empty_tally(book)
    for start in range(0, len(points), run):
        count = min(run, len(points) - start)
        rows = rows_with_room(points, start, count)
        judge(rows, count, credits, verdicts, book, book.sieve, book.grid, book.singles)
        add_up(rows, count, None, verdicts.labels, masses, start, tally)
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
def add_up(
    rows: Floats, count: int, chosen: Any, labels: Labels, masses: Any, start: int, tally: Tally
) -> None:
    """Adds so many rows, the first or the `chosen`, by registers of columns and then by quads.

    Their masses begin at `start`. Whether an argument is None is settled when it is compiled.
    """
    sums, keep, shift = tally
    d, width = rows.shape[1], len(shift)
    wide = d - d % SHORT_LANES
    for place in range(count if wide else 0):
        i = place if chosen is None else item(chosen, place)
        for j in range(0, wide, SHORT_LANES):
            offset = simd.double(simd.load_short(rows, i * d + j)) + simd.load_short(shift, j)
            if masses is not None:
                offset = offset * item(masses, start + i)
            at = item(labels, i) * width + j
            store(sums, at, simd.load_short(sums, at) + offset)
    for j in range(wide, d + 1, 4):
        factor, term = simd.load_quad(keep, j), simd.load_quad(shift, j)
        for place in range(count):
            i = place if chosen is None else item(chosen, place)
            offset = multiply_add(simd.load_quad(rows, i * d + j), factor, term)
            if masses is not None:
                offset = offset * item(masses, start + i)
            at = item(labels, i) * width + j
            store(sums, at, simd.load_quad(sums, at) + offset)
