"""Makes files, a query, a table, a mapping or a list into named sequences."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dryas
from dryas.apps.foreign import column_labels, has_row_labels, is_table
from dryas.errors import InputError, warn
from dryas.formats import fasta
from dryas.formats.files import Piece, find_files, is_paths
from dryas.formats.names import listed
from dryas.formats.stamps import stamped_now
from dryas.kernels.keys import LONGEST_SEQUENCE

_IF_TOO_LONG = "split it, or use a genome aligner"
_METHODS = "count_overlap", "iter_kmers"  # of a sequence in Biopython, and in scikit-bio


@dataclass(frozen=True)
class SequenceSet:
    ids: list[str]
    sequences: list[str]  # upper case
    files: Sequence[str]
    descriptions: Sequence[str] = ()  # of each record, if they were read from files
    sources: Sequence[str] = ()  # and the file that it came from

    def require(self, letters: fasta.Letters) -> None:
        """Refuse any other letter, with its record, and its line if it is in a file."""
        find_stranger = re.compile(f"[^{letters.allowed}]").search
        for name, sequence in zip(self.ids, self.sequences, strict=True):
            if stranger := find_stranger(sequence):
                for path in self.files:
                    for _ in fasta.read_records(Piece(path), letters):
                        pass
                raise InputError(f"sequence {name}: {stranger[0]!r} {letters.complaint}")


def load(source: Any) -> SequenceSet:
    if isinstance(source, SequenceSet):
        return source
    if are_files(source):
        files = stamped_now(find_files(source))
        named = _read(files)
    else:
        named = _named(_records_of(source))
        named.require(fasta.Letters())
    where = named.files[0] if len(named.files) == 1 else "the input"
    if not named.ids:
        raise InputError(f"{where} has no sequences; give FASTA or FASTQ with at least one record")
    for name, sequence in zip(named.ids, named.sequences, strict=True):
        if len(sequence) > LONGEST_SEQUENCE:
            raise InputError(
                f"{where}: {name} has {len(sequence):,} letters, and the limit is "
                f"{LONGEST_SEQUENCE:,}; {_IF_TOO_LONG}"
            )
    if empty := [name for name, own in zip(named.ids, named.sequences, strict=True) if not own]:
        warn(f"these records are empty, and align with nothing: {listed(empty, 5)}")
    if repeats := [name for name, count in Counter(named.ids).items() if count > 1]:
        warn(f"these ids repeat, and each record is kept: {listed(repeats, 5)}")
    return named


def _read(files: Sequence[str]) -> SequenceSet:
    pieces = dryas.from_partitions(fasta.between_records(fasta.byte_split(files, None)))
    parts = pieces.map_partitions(_read_pieces).collect()
    ids = (name for part in parts for name in part.ids)
    return SequenceSet(
        [name or f"sequence{number}" for number, name in enumerate(ids, 1)],
        [sequence for part in parts for sequence in part.sequences],
        files,
        [description for part in parts for description in part.descriptions],
        [part.files[0] for part in parts for _ in part.ids],
    )


def _read_pieces(pieces: Iterator[Piece]) -> Iterator[SequenceSet]:
    """A genome is refused at its first long sequence, before the rest is read."""
    letters = fasta.Letters(most=LONGEST_SEQUENCE, remedy=_IF_TOO_LONG)
    for piece in pieces:
        ids, descriptions, sequences = [], [], []
        for record in fasta.read_pieces([piece], letters):
            ids.append(record.id)
            descriptions.append(record.description)
            sequences.append(record.sequence)
        yield SequenceSet(ids, sequences, [piece.path], descriptions)


def is_sequence(value: Any) -> bool:
    """Text, or an object of Biopython or scikit-bio that gives its letters as text."""
    return isinstance(value, str) or any(hasattr(type(value), name) for name in _METHODS)


def _records_of(source: Any) -> Iterable[Any]:
    if is_table(source):
        return _rows_of(source)
    if is_sequence(source) or hasattr(type(source), "seq"):  # or each letter would be a record
        return [source]
    if has_row_labels(source):  # a series, or an alignment
        return zip(source.index, source, strict=True)
    if not isinstance(source, Iterable) or isinstance(source, set | frozenset):
        raise InputError(
            f"expected FASTA files, a query or a list of sequences, not a {type(source).__name__}"
        )
    return source.items() if isinstance(source, Mapping) else source


def _rows_of(table: Any) -> Iterable[Any]:
    names = {str(name).lower(): name for name in column_labels(table)}
    if (letters := names.get("sequence", names.get("seq"))) is None:
        raise InputError(f"the table has no column named sequence, but {listed(list(names))}")
    if "id" not in names:
        return _records_of(table[letters] if hasattr(table, "iloc") else _values(table[letters]))
    return zip(_values(table[names["id"]]), _values(table[letters]), strict=True)


def _values(column: Any) -> Any:
    return column.to_pylist() if hasattr(column, "to_pylist") else column


def are_files(source: Any) -> bool:
    """A list of text may hold sequences, and not the names of files."""
    are_letters = isinstance(source, list | tuple) and all(
        isinstance(each, str) and re.fullmatch(r"[-A-Za-z?]*\*?", each) and not os.path.exists(each)
        for each in source
    )
    return is_paths(source) and not are_letters


def _named(records: Iterable[Any]) -> SequenceSet:
    ids, sequences = [], []
    for number, record in enumerate(records, 1):
        match record:
            case sequence if is_sequence(sequence):
                name = getattr(sequence, "metadata", {}).get("id", "")
            case (
                object(id=name, sequence=sequence)
                | object(id=name, seq=sequence)
                | {"id": name, "sequence": sequence}
                | (name, sequence)
            ):
                sequence = getattr(sequence, "seq", sequence)
            case _:
                raise InputError(
                    f"record {number} is a {type(record).__name__}; give text, (id, sequence) "
                    "pairs, or rows with an id and a sequence"
                )
        if sequence is None or isinstance(sequence, bytes | int | float | list | tuple | dict):
            raise InputError(f"record {number} has {sequence!r:.40} for its sequence; give text")
        ids.append(" ".join(str(name).split()) or f"sequence{number}")
        sequences.append(fasta.cleaned(str(sequence)))
    return SequenceSet(ids, sequences, [])
