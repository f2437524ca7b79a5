"""`align`: checks the request, computes the blocks that are missing, and writes the result."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dryas.apps.alignment import inputs, outputs, scoring
from dryas.apps.alignment.blocks import Grid, Side
from dryas.apps.alignment.journal import FINGERPRINT_DIGITS, Journal, open_journal
from dryas.apps.alignment.measures import MEASURES
from dryas.apps.outputs import Output, path_of
from dryas.errors import InputError
from dryas.formats.compression import open_output, split_name
from dryas.kernels.alignment import Scheme
from dryas.system.atomic import check_space, check_writable, replacing

MOST_COLUMNS = 500_000


@dataclass(frozen=True, eq=False)
class AlignResult:
    """With `max_distance`, `values` has a record for each close pair: a, b and distance."""

    ids: list[str]  # of the rows, in input order
    against_ids: list[str]  # of the columns; `ids` again, without `against`
    values: NDArray[Any]  # float32, or int32 for scores; mapped from a file
    measure: str
    alphabet: str  # "nucleotide" or "protein"
    matrix: str
    gap_open: int
    gap_extend: int
    undefined: int  # pairs whose distance is NaN
    blocks: int
    resumed_blocks: int  # of those, how many an earlier run had finished


def align(
    sequences: Any,
    *,
    measure: str | None = None,
    against: Any = None,
    max_distance: float | None = None,
    matrix: str | os.PathLike[str] | None = None,
    match: int | None = None,
    mismatch: int | None = None,
    gap_open: int | None = None,
    gap_extend: int | None = None,
    output: Output = None,
) -> AlignResult:
    """Align every pair of sequences, or each against each of another set, by Smith-Waterman-Gotoh.

    A set is FASTA or FASTQ paths, a `read_fasta` query, a mapping from ids, or a list of sequences.
    `measure` is "identity", "coverage-identity", "score", "jukes-cantor" or "kimura"; by default
    the first, or the second with `max_distance`. With an `output`, a stopped run can continue.

    >>> dryas.apps.align({"a": "ACGTACGT", "b": "ACGTTCGT"}).values
    array([[0.   , 0.125],
           [0.125, 0.   ]], dtype=float32)
    """
    measure = _check_measure(measure, max_distance)
    path = path_of(output, outputs.FORMATS)
    kind = outputs.FORMATS[split_name(path)[0]] if path else None
    if kind == "phylip" and not (against is None and max_distance is None):
        raise InputError(f"PHYLIP holds only a whole square matrix; end {path} in .tsv or .npy")
    sources = [sequences] if against is None else [sequences, against]
    sets = list(map(inputs.load, sources))
    _check_size(len(sets[0].ids), len(sets[-1].ids))
    paths = [] if path is None else [path]
    if path is not None and kind == "npy":
        paths += map(path.with_suffix, outputs.ID_FILES[: len(sets)])
    check_writable(paths, [file for each in sets for file in each.files])
    chosen = scoring.choose(sets, matrix, match, mismatch, gap_open, gap_extend)
    if MEASURES[measure].nucleotide_only and not chosen.nucleotide:
        raise InputError(f"{measure} is a model of DNA or RNA, and this is protein; use identity")

    scheme = chosen.scheme(MEASURES[measure].counts)
    sides = [Side(chosen.encode(each.sequences)) for each in sets]
    fingerprint = _fingerprint(sides, scheme, measure, max_distance)
    folder = path and path.resolve().parent
    with open_journal(path, fingerprint, [side.cut(scheme) for side in sides]) as journal:
        borders, resumed = journal.borders, len(journal.spans)
        grid = Grid(
            sides[0], sides[-1], borders[0], borders[-1], scheme, MEASURES[measure], max_distance
        )
        remedy = "write to a larger disk, or keep only the close pairs with --max-distance"
        check_space(folder, _disk_needed(grid, kind) - journal.nbytes, remedy)
        for place, data in grid.compute(done=journal.spans):
            journal.add(place, data)
        with replacing(paths) as drafts:
            with (
                drafts[0].open("w+b")
                if kind == "npy"
                else tempfile.TemporaryFile(dir=folder) as file
            ):
                values, undefined = _assemble(grid, journal, file, folder)
            result = AlignResult(
                *(sets[0].ids, sets[-1].ids, values, measure),
                "nucleotide" if chosen.nucleotide else "protein",
                *(chosen.name, chosen.gap_open, chosen.gap_extend),
                *(undefined, len(grid.places), resumed),
            )
            _write_text(result, paths, drafts, kind)
    return result


def print_result(file: IO[bytes], result: AlignResult, kind: str) -> None:
    printer = outputs.print_pairs if result.values.dtype.names else outputs.print_matrix
    printer(file, result.values, result.ids, result.against_ids, kind)


def _check_measure(measure: str | None, max_distance: float | None) -> str:
    if measure is None:  # a short perfect overlap is not a close pair
        measure = "identity" if max_distance is None else "coverage-identity"
    name = measure.strip().lower().replace("_", "-")
    if name not in MEASURES:
        raise InputError(f"there is no measure {measure!r}; choose from {', '.join(MEASURES)}")
    if max_distance is not None and not MEASURES[name].is_distance:
        raise InputError("a maximum distance needs a distance, and score is none; choose another")
    if max_distance is not None and not 0 <= max_distance < 1e30:
        raise InputError(f"the maximum distance must be a number, 0 or more, not {max_distance}")
    return name


def _check_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_COLUMNS**2:
        raise InputError(
            f"a matrix of {rows:,} × {columns:,} is past the limit of {MOST_COLUMNS:,} columns, or "
            "of that many squared values; align the sequences against a smaller set"
        )


def _fingerprint(sides: list[Side], scheme: Scheme, measure: str, limit: float | None) -> str:
    """Of all that decides a block's values."""
    limit = None if limit is None else float(limit)
    settings = [scheme.counts.tolist(), *scheme[1:], measure, limit]
    digest = hashlib.sha256(repr(settings).encode())
    for side in sides:
        digest.update(b"\xff" + b"\0".join(side.distinct))
    return digest.hexdigest()[:FINGERPRINT_DIGITS]


def _disk_needed(grid: Grid, kind: str | None) -> int:
    """For the journal, the matrix and its text. How many pairs are close is not known yet."""
    computed = len(grid.rows.distinct) * len(grid.columns.distinct) // (1 + grid.symmetric)
    if grid.max_distance is not None:
        return computed // 50
    each = 4 if kind in ("npy", None) else 4 + outputs.TEXT_BYTES
    return 4 * computed + each * len(grid.rows.slots) * len(grid.columns.slots)


def _assemble(
    grid: Grid, journal: Journal, file: IO[bytes], folder: Path | None
) -> tuple[NDArray[Any], int]:
    undefined = 0

    def rows() -> Iterator[tuple[int, NDArray[Any]]]:
        nonlocal undefined
        for position, values in grid.input_rows(journal.read):
            undefined += int(np.count_nonzero(np.isnan(values)))
            yield position, values

    if grid.max_distance is None:
        shape = len(grid.rows.slots), len(grid.columns.slots)
        values = outputs.store_matrix(file, rows(), shape, grid.measure.dtype)
    else:
        values = outputs.store_pairs(file, rows(), folder, upper=grid.symmetric)
    return values, undefined // (1 + grid.symmetric)


def _write_text(
    result: AlignResult, paths: list[Path], drafts: list[Path], kind: str | None
) -> None:
    if kind == "npy":
        for draft, ids in zip(drafts[1:], [result.ids, result.against_ids], strict=False):
            draft.write_text("".join(f"{name}\n" for name in ids), encoding="utf-8")
    elif kind is not None:
        with open_output(drafts[0], paths[0]) as file:
            print_result(file, result, kind)
