"""`align`: checks the request, computes the blocks that are missing, and writes the result."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from dryas.apps.alignment import inputs, outputs, request, scoring
from dryas.apps.alignment.blocks import Matrix
from dryas.apps.alignment.details import picture
from dryas.apps.alignment.journal import fingerprint_of, open_journal
from dryas.apps.alignment.listing import Listing
from dryas.apps.alignment.measures import MEASURES
from dryas.apps.alignment.rule import Rule
from dryas.apps.alignment.strands import check_strand, complement_of
from dryas.apps.outputs import Output, path_of
from dryas.errors import InputError, warn
from dryas.formats.compression import open_output, split_name
from dryas.system.atomic import check_writable, replacing


@dataclass(frozen=True, eq=False)
class AlignResult:
    """What `align` returns.

    Attributes:
        ids: The ids of the sequences, in input order. They label the matrix's rows.
        against_ids: The ids that label its columns. Without `against`, they are `ids` again.
        values: The matrix, in float32, or int32 for scores, and mapped from a file. For a list of
            pairs it has a record for each, with the positions `a` and `b` and the list's other
            columns. With `top`, a query without a hit has one record, whose `b` is −1.
        measure: The measure that the values are in.
        alphabet: "nucleotide" or "protein".
        matrix: The name of the scoring matrix.
        gap_open: The cost of a gap's first column.
        gap_extend: The cost of each further column.
        undefined: How many pairs have the distance NaN.
        blocks: How many blocks the work was cut into.
        resumed_blocks: How many of those an earlier run had finished.
        pairs: The number of pairs of distinct sequences.
        aligned: How many of those the index did not rule out.
        cigars: With `details`, the CIGAR of each record.
        alignment: With `details` of just two sequences, their alignment drawn as text.
    """

    ids: list[str]
    against_ids: list[str]
    values: NDArray[Any]
    measure: str
    alphabet: str
    matrix: str
    gap_open: int
    gap_extend: int
    undefined: int
    blocks: int
    resumed_blocks: int
    pairs: int = 0
    aligned: int = 0
    cigars: Sequence[str] = field(default=(), repr=False)
    alignment: str = field(default="", repr=False)


def align(
    sequences: Any,
    *,
    measure: str | None = None,
    against: Any = None,
    max_distance: float | None = None,
    min_coverage: float | None = None,
    strand: str | None = None,
    top: int | None = None,
    details: bool = False,
    matrix: str | os.PathLike[str] | None = None,
    match: int | None = None,
    mismatch: int | None = None,
    gap_open: int | None = None,
    gap_extend: int | None = None,
    output: Output = None,
) -> AlignResult:
    """Align every pair of sequences, or each against each of another set, by Smith-Waterman-Gotoh.

    The result is a matrix. With `max_distance`, `min_coverage`, `top` or `details` it is a list of
    pairs, and given the first two, an index skips the pairs that cannot qualify.

    Args:
        sequences: FASTA or FASTQ paths, a `read_fasta` query, a mapping from ids, or a list.
        measure: "identity", "coverage-identity", "score", "jukes-cantor" or "kimura". The default
            is the first; but the second with `max_distance` or `top` and no `min_coverage`.
        against: The references, or the columns' sequences, given as `sequences` are.
        max_distance: List only the pairs at this distance or less.
        min_coverage: List only the pairs that align over this share of the shorter sequence.
        strand: "forward", or "both" to try reverse complements too.
        top: List only so many nearest hits for each query.
        details: List each pair's counts, ranges and CIGAR too.
        matrix: A scoring matrix's name or file. By default it is EDNAFULL, or BLOSUM62 for protein.
        match: The score of two equal letters, in place of a matrix.
        mismatch: The score of two different letters, which is 0 or less.
        gap_open: The cost of a gap's first column. By default it is 14, or 11 for protein.
        gap_extend: The cost of each further column. By default it is 4, or 1 for protein.
        output: A file to write. With one, the same call continues a run that was stopped.

    >>> dryas.apps.align({"a": "ACGTACGT", "b": "ACGTTCGT"}).values
    array([[0.   , 0.125],
           [0.125, 0.   ]], dtype=float32)
    """
    path = path_of(output, outputs.FORMATS)
    kind = outputs.FORMATS[split_name(path)[0]] if path else None
    strand, details = check_strand(strand), bool(details) or kind == "blast"
    measure = request.check_measure(measure, max_distance, min_coverage, top)
    is_listed = details or not (min_coverage is None and top is None)
    is_listed |= max_distance is not None and strand == "both"
    is_square = against is None and max_distance is None and not is_listed
    request.check_output(path, kind, is_square=is_square, details=details)
    sets = list(map(inputs.load, [sequences] if against is None else [sequences, against]))
    paths = [] if path is None else [path]
    if path is not None and kind == "npy":
        paths += map(path.with_suffix, outputs.ID_FILES[: len(sets)])
    check_writable(paths, [file for each in sets for file in each.files])
    scores = matrix, match, mismatch, gap_open, gap_extend
    chosen = scoring.choose(sets, *scores, both_strands=strand == "both")
    if MEASURES[measure].nucleotide_only and not chosen.nucleotide:
        raise InputError(f"{measure} is a model of DNA or RNA, and this is protein; use identity")

    counts = max(MEASURES[measure].counts, 4 * (details or min_coverage is not None))
    complement = complement_of(chosen, strand, sets)
    rule = Rule(
        chosen.scheme(counts), measure, max_distance, min_coverage, complement, top, details
    )
    request.check_size(sets, rule)
    request.warn_if_loose(rule, chosen)
    work = (Listing if is_listed else Matrix)(
        [chosen.encode(each.sequences) for each in sets], rule
    )
    fingerprint = fingerprint_of(work.settings, [side.distinct for side in work.sides])
    folder = path and path.resolve().parent
    with open_journal(path, fingerprint, work.cut()) as journal:
        resumed = len(journal.spans)
        work.compute(journal, folder, kind)
        with replacing(paths) as drafts:
            with (
                drafts[0].open("w+b")
                if kind == "npy"
                else tempfile.TemporaryFile(dir=folder) as file
            ):
                values = work.assemble(journal, file, folder)
            _warn_of_overlap(values.short_overlap, sets)
            result = AlignResult(
                *(sets[0].ids, sets[-1].ids, values.array, measure),
                *(chosen.alphabet, chosen.name, chosen.gap_open, chosen.gap_extend),
                *(values.undefined, len(journal.spans), resumed, values.pairs, values.aligned),
                *(values.cigars, _picture(values, sets)),
            )
            _write_text(result, paths, drafts, kind)
    return result


def print_result(file: IO[bytes], result: AlignResult, kind: str) -> None:
    ids, names = (result.ids, result.against_ids), result.values.dtype.names
    if kind == "blast":
        outputs.print_blast(file, result.values, ids)
    elif names:
        cigars = result.cigars if "columns" in names else None
        outputs.print_pairs(file, result.values, ids, cigars, kind)
    else:
        outputs.print_matrix(file, result.values, *ids, kind)


def _warn_of_overlap(pair: tuple[int, int] | None, sets: list[inputs.SequenceSet]) -> None:
    if pair is not None:
        warn(
            f"some distances rest on a short overlap: {sets[0].ids[pair[0]]} and "
            f"{sets[-1].ids[pair[1]]} align over less than half of the shorter one, and the rest "
            "does not count; use --measure coverage-identity, or in align --min-coverage"
        )


def _picture(values: outputs.Values, sets: list[inputs.SequenceSet]) -> str:
    if sum(len(each.ids) for each in sets) != 2 or not any(values.cigars):
        return ""
    ids = sets[0].ids[0], sets[-1].ids[-1]
    return picture(
        values.array[0], values.cigars[0], ids, sets[0].sequences[0], sets[-1].sequences[-1]
    )


def _write_text(
    result: AlignResult, paths: list[Path], drafts: list[Path], kind: str | None
) -> None:
    if kind == "npy":
        for draft, ids in zip(drafts[1:], [result.ids, result.against_ids], strict=False):
            draft.write_text("".join(f"{name}\n" for name in ids), encoding="utf-8")
    elif kind is not None:
        with open_output(drafts[0], paths[0]) as file:
            print_result(file, result, kind)
