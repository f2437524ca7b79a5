"""Tells points, distances and sequences apart, and draws the sample from each."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps.alignment.inputs import SequenceSet, are_files, is_sequence, load
from dryas.apps.embedding import distance_files, distance_objects
from dryas.apps.foreign import column_labels, is_distance_matrix
from dryas.apps.point_columns import Choice
from dryas.apps.point_files import format_of, row_labels
from dryas.apps.points import load_points
from dryas.errors import InputError
from dryas.formats.csv_layout import Hints
from dryas.formats.files import Piece, find_files, is_paths, suffix_of
from dryas.formats.text import open_text

Kind: TypeAlias = Literal["points", "distances", "sequences"]
Draw: TypeAlias = Callable[[int], NDArray[np.intp]]  # the sample's positions, among so many items

_VALUES_A_PARTITION = 1 << 18
_FASTA_SUFFIXES = (".fa", ".fasta", ".faa", ".fna", ".fastq", ".fq")
# @ann may also name a point, and a table's header may start with its delimiter.
_FASTA_START = re.compile(r"\s*(;.*\n\s*)*(>|@.*\n\s*(\+|[A-Za-z.?]+\s*(\n|$)))")
_POINT_WORK = 4096  # as k-means counts work


@dataclass(frozen=True)
class Items:
    ids: list[str]
    sample: NDArray[np.intp]
    rows: dryas.Query[Any]  # batches of points; or else of distances to the sample
    sample_rows: NDArray[Any]
    sources: Sequence[int] = ()  # the position of each item's file, if there can be several
    left_out: tuple[str, ...] = ()


def kind_of(source: Any, hints: Hints) -> Kind:
    if isinstance(source, Mapping) or _are_sequences(source):
        return "sequences"
    if is_paths(source):
        first = find_files(source)[0]
        if _is_fasta(first, hints.encoding):
            return "sequences"
        return "distances" if distance_files.is_matrix_file(first, hints) else "points"
    return "distances" if distance_objects.holds_distances(source) else "points"


def _are_sequences(source: Any) -> bool:
    if are_files(source) or is_distance_matrix(source) or hasattr(source, "toarray"):
        return False
    if isinstance(source, Iterator):  # such as Biopython's parsers; points never come so
        return True
    if isinstance(source, dryas.Query):
        source = source.take(1)
    elif hasattr(source, "columns"):
        named = (name for name in column_labels(source) if str(name).lower() in ("sequence", "seq"))
        source = next((np.asarray(source[name][:1]) for name in named), ())
    has_items = isinstance(source, Iterable) and getattr(source, "shape", None) != ()
    first = next(iter(source), None) if has_items else None
    if isinstance(first, list | tuple | dict) and not hasattr(first, "_fields"):
        first = first.get("sequence") if isinstance(first, dict) else first[-1] if first else None
    return (
        is_sequence(first) or hasattr(first, "sequence") or is_sequence(getattr(first, "seq", None))
    )


def _is_fasta(path: str, encoding: str) -> bool:
    if format_of(path) != "text":
        return False
    with open_text(Piece(path), encoding, newline=None) as file:
        start = file.read(1 << 16)
    return bool(_FASTA_START.match(start)) or suffix_of(path) in _FASTA_SUFFIXES


def of_points(source: Any, draw: Draw, choice: Choice, hints: Hints) -> Items:
    points = load_points(source, _POINT_WORK, choice, hints)
    by_file = [row_labels(path, hints, choice.wanted) for path in points.files]
    labels = [label for own in by_file for label in own] or [None] * points.count
    if points.labels is not None:
        labels = list(map(str, points.labels))
    ids = [str(row) if label is None else label for row, label in enumerate(labels)]
    sample = draw(points.count)
    sources = [position for position, own in enumerate(by_file) for _ in own]
    rows = points.rows_at(sample).astype(np.float64)
    return Items(ids, sample, points.query, rows, sources, points.columns.left_out)


def of_sequences(source: Any, draw: Draw, measure: str | None, strand: str | None) -> Items:
    named = load(source)
    ids, sequences, sample = named.ids, named.sequences, draw(len(named.ids))
    chosen = SequenceSet([ids[i] for i in sample], [sequences[i] for i in sample], named.files)
    against = None if len(sample) == len(ids) else chosen
    values = dryas.apps.align(named, against=against, measure=measure, strand=strand).values
    positions = {path: position for position, path in enumerate(named.files)}
    sources = [positions[path] for path in named.sources]
    return replace(_of_matrix(values, ids, sample, None), sources=sources)


def of_distances(source: Any, draw: Draw, hints: Hints) -> Items:
    if is_paths(source):
        path, *others = find_files(source)
        if others:
            raise InputError(f"{path} is a whole matrix of distances; give it without other files")
        matrix = distance_files.read_matrix(path, hints)
    else:
        matrix = distance_objects.as_matrix(source)
    values, count = matrix.values, len(np.atleast_1d(matrix.values))
    if values.ndim != 2 or values.dtype.kind not in "iuf":
        raise InputError("a map needs a whole matrix of distances; align without --max-distance")
    ids = matrix.ids or list(map(str, range(count)))
    if (len(ids), len(matrix.column_ids or ids)) != values.shape:
        raise InputError(f"a matrix of shape {values.shape} does not fit {len(ids):,} items")
    if matrix.column_ids in (None, ids):
        sample = draw(count)
        return _of_matrix(values, ids, sample, sample)
    row_of = {name: row for row, name in enumerate(ids)}
    if absent := [name for name in matrix.column_ids or () if name not in row_of]:
        raise InputError(
            f"{absent[0]} has a column but no row; align against some of the same items"
        )
    columns = draw(values.shape[1])
    sample = np.array([row_of[name] for name in matrix.column_ids or ()])[columns]
    return _of_matrix(values, ids, sample, columns)


def _of_matrix(values: NDArray[Any], ids: list[str], sample: Any, columns: Any) -> Items:
    """`columns` are those of the sample, or None for all."""
    among = _checked(None, values[sample] if columns is None else values[np.ix_(sample, columns)])
    # An empty sequence is unlike itself, but a score is greatest there.
    if np.median(among.diagonal()) > 1e-3 * among.mean():
        raise InputError(
            "the diagonal is not 0, so these are not distances; use another measure, or "
            "--kind points"
        )
    if not np.allclose(among, among.T, rtol=1e-3, atol=1e-6 * among.max()):
        raise InputError("the distances are not symmetric; average the matrix with its transpose")
    np.fill_diagonal(among, 0)
    count = min(max(1, len(values) * len(sample) // _VALUES_A_PARTITION), 4096)
    rows = dryas.from_numpy(values, partitions=count)
    checked = rows.map_batches(partial(_checked, columns), releases_gil=True)
    return Items(ids, sample, checked, among)


def _checked(columns: Any, rows: NDArray[Any]) -> NDArray[Any]:
    values = rows if columns is None else rows.take(columns, axis=1)
    if not (values.min() >= 0 and values.max() < np.inf):
        odd = values[~((values >= 0) & (values < np.inf))][0]
        raise InputError(
            f"a distance is {odd}, but each must be a finite number, 0 or more; for sequences, "
            "use the measure identity"
        )
    return values
