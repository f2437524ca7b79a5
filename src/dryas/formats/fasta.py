"""FASTA and FASTQ: named sequences. The first record says which of the two a file is."""

import re
import string
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, chain, compress, islice
from typing import Any, NamedTuple, TypeAlias

from dryas.columns.arrow import encoded, pa
from dryas.errors import InputError
from dryas.formats.files import ByteSplit, Piece, open_bytes
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.surveys import Survey, in_driver
from dryas.formats.text import LONGEST_LINE, line_start, open_lines

NumberedLines: TypeAlias = Iterator[tuple[int, str]]  # stripped

_COMMENTS = (";", "#", "!")
_IGNORED = str.maketrans("", "", "*-.~_ \t\xa0")  # stops, an alignment's gaps, and spacing
_LOOKS_LIKE_A_SEQUENCE = re.compile(r"[ACGTUN]{4,}|[A-Z]{30,}", re.IGNORECASE)
_SMALLEST_PIECE = 64 << 10  # bytes
_BATCH_LETTERS = 4 << 20
_CUTS_AT_A_TIME = 64
_READS_AS_PROOF = 8
_CUT_SHORT = "the file ends inside this record; copy it again"


class Record(NamedTuple):
    id: str
    description: str
    sequence: str
    quality: str | None = None


class Letters(NamedTuple):
    """What a sequence may hold, and what to say of anything else."""

    allowed: str = string.ascii_uppercase + "?"  # which stands for any letter
    complaint: str = "is not a letter of a sequence; correct it, or remove the record"
    most: int = 1 << 31  # the public archives split a longer chromosome
    remedy: str = "split it"


def byte_split(files: Sequence[str], partitions: int | None) -> ByteSplit:
    return ByteSplit(files, partitions, _SMALLEST_PIECE)


def between_records(
    split: ByteSplit, survey: Survey = in_driver, *, cuts_fastq: bool = True
) -> list[list[Piece]]:
    """Unlike in CSV, where a cut comes to lie does not depend on the cuts before it."""
    step = _CUTS_AT_A_TIME
    runs = [
        [(path, cuts[at : at + step]) for at in range(0, len(cuts), step)]
        for path, cuts in split.cuts
    ]
    place = partial(_cuts_between_records, cuts_fastq)
    moved = survey("read_fasta: find records", place, list(chain(*runs)))
    placed = (chain(*islice(moved, len(own))) for own in runs)
    return split.parts(list(accumulate(cuts, max)) or None for cuts in placed)


def first_header(path: str) -> tuple[int, str] | None:
    _refuse_other_formats(path)
    with open_lines(Piece(path), "utf-8", LONGEST_LINE) as text:
        return _first_header(path, enumerate(map(str.strip, text), 1))


def read_batches(pieces: list[Piece], names: Sequence[str]) -> Iterator[Any]:
    """With the first few fields of each record."""
    pending: list[Record] = []
    letters = 0
    for record in read_pieces(pieces, Letters()):
        pending.append(record)
        if (letters := letters + len(record.sequence) + 64) >= _BATCH_LETTERS:
            yield _as_batch(pending, names)
            pending, letters = [], 0
    if pending:
        yield _as_batch(pending, names)


def read_records(piece: Piece, letters: Letters) -> Iterator[Record]:
    if not piece.start:
        _refuse_other_formats(piece.path)
    with open_lines(piece, "utf-8", LONGEST_LINE) as text:
        lines = enumerate(map(str.strip, text), 1)
        if first := _first_header(piece.path, lines):
            parse = _fasta if first[1].startswith(">") else _fastq
            yield from parse(_RecordBuilder(piece.path, letters), chain([first], lines))


def cleaned(sequence: str) -> str:
    return "".join(sequence.split()).translate(_IGNORED).upper()


def read_pieces(pieces: Iterable[Piece], letters: Letters) -> Iterator[Record]:
    for piece in pieces:
        try:
            yield from read_records(piece, letters)
        except InputError as error:
            if piece.stop is not None:  # only the whole file knows the number of the line
                for _ in read_records(Piece(piece.path), letters):
                    pass
            if piece.stop is None or not str(error).endswith(_CUT_SHORT):
                raise
            raise InputError(
                f"{piece.path} has qualities that look like whole records, so it cannot be split; "
                "compress it, or pass partitions=1"
            ) from None


def _refuse_other_formats(path: str) -> None:
    refuse_other_formats(path, "FASTA or FASTQ", ["FASTA", "FASTQ"])


def _as_batch(records: list[Record], names: Sequence[str]) -> Any:
    columns = islice(zip(*records, strict=True), len(names))
    arrays = [pa.array(each, "large_string") if None in each else encoded(each) for each in columns]
    return pa.record_batch(arrays, names=names)


def _cuts_between_records(cuts_fastq: bool, run: tuple[str, list[int]]) -> list[int]:
    path, cuts = run
    if (first := first_header(path)) is None or (first[1].startswith("@") and not cuts_fastq):
        return []
    find = _record_start if first[1].startswith(">") else _fastq_record_start
    placed = [0]
    with open_bytes(path) as file:
        for _ in range(first[0]):
            placed[0] = line_start(file, placed[0] + 1)
        for cut in cuts:
            is_passed = len(placed) > 1 and cut <= placed[-1]
            placed.append(placed[-1] if is_passed else find(file, max(cut, placed[-1])))
    return placed[1:]


def _fastq_record_start(file: Any, offset: int) -> int:
    """One soon after `offset`, or else the end of the file.

    A line of qualities may start with @ or +, and a few may even pass for a record. But a reading
    that starts among them soon fails, or falls into step. If ever it does neither, the piece
    before the cut ends inside a record, and is refused.
    """
    while True:
        offset = line_start(file, offset) + 1
        lines = iter(partial(file.readline, LONGEST_LINE), b"")
        text = ((0, line.decode(errors="replace").strip()) for line in lines)
        with suppress(InputError):
            for _ in islice(_fastq(_RecordBuilder("", Letters()), text), _READS_AS_PROOF):
                pass
            return int(file.tell())


def _record_start(file: Any, offset: int) -> int:
    """The first at or after `offset`, or else the end of the file."""
    file.seek(offset - 1)
    last = b""
    while chunk := file.read(_SMALLEST_PIECE):
        if (found := (last + chunk).find(b"\n>")) >= 0:
            return int(file.tell() - len(chunk) - len(last) + found + 1)
        last = chunk[-1:]
    return int(file.tell())


def _first_header(path: str, lines: NumberedLines) -> tuple[int, str] | None:
    """Skips a title and comments. None if there is nothing else."""
    title = 0
    for number, line in lines:
        if line.startswith((">", "@")):
            return number, line
        if _LOOKS_LIKE_A_SEQUENCE.fullmatch(line):
            raise InputError(
                f"{path}, line {number}: in FASTA this sequence would have a line such as >name "
                "above it; add one, or convert the file"
            )
        title = title or (number if line and not line.startswith(_COMMENTS) else 0)
    if title:
        raise InputError(
            f"{path}, line {title}: this is not FASTA or FASTQ, whose records start with > or @; "
            "convert it to one of those"
        )
    return None


class _RecordBuilder:
    """Builds one record at a time, and knows where a fault in it lies."""

    def __init__(self, path: str, letters: Letters) -> None:
        self._path, self._letters = path, letters
        self._find_stranger = re.compile(f"[^{letters.allowed}{letters.allowed.lower()}]").search
        self._count = self._room = 0
        self._names = ["", ""]
        self._parts: list[str] = []

    def begin(self, header: str) -> None:
        self._count += 1
        self._room = self._letters.most
        self._names, self._parts = [*header[1:].split(maxsplit=1), "", ""], []

    def add(self, number: int, line: str) -> None:
        if self._find_stranger(line):
            line = line.translate(_IGNORED)
            if stranger := self._find_stranger(line):
                raise self.fault(number, f"{stranger[0]!r} {self._letters.complaint}")
        self._room -= len(line)
        if self._room < 0:
            limit = f"the limit is {self._letters.most:,} letters"
            raise self.fault(number, f"the sequence is too long: {limit}; {self._letters.remedy}")
        self._parts.append(line)

    def record(self, quality: str | None = None) -> Record:
        return Record(self._names[0], self._names[1], "".join(self._parts).upper(), quality)

    def fault(self, number: int, problem: str) -> InputError:
        name = f"record {self._count} ({self._names[0][:80]})"
        return InputError(f"{self._path}, line {number}, {name}: {problem}")


def _fasta(builder: _RecordBuilder, lines: NumberedLines) -> Iterator[Record]:
    builder.begin(next(lines)[1])
    for number, line in lines:
        if line.startswith((">", "\ufeff>")):  # `cat` leaves each file's BOM in place
            yield builder.record()
            builder.begin(line.removeprefix("\ufeff"))
        elif not line.startswith(_COMMENTS):
            builder.add(number, line)
    yield builder.record()


def _fastq(builder: _RecordBuilder, lines: NumberedLines) -> Iterator[Record]:
    """Lines may be wrapped, so only their count says where the qualities end."""
    for number, header in lines:
        if not header:
            continue
        if not header.startswith("@"):
            raise builder.fault(number, "a new record should start here, with @; correct the file")
        builder.begin(header)
        letters = quality = ""
        while (row := next(lines, None)) and not row[1].startswith("+"):
            number = row[0]
            letters += row[1]
            builder.add(*row)
        first_quality = row[0] + 1 if row else number
        while row and len(quality) < len(letters) and (row := next(lines, None)):
            number = row[0]
            quality += row[1]
        if row is None:
            raise builder.fault(number, _CUT_SHORT)
        if len(quality) != len(letters):
            problem = f"the qualities do not match its {len(letters)} letters in number"
            raise builder.fault(first_quality, f"{problem}; correct the file")
        record = builder.record(quality)
        if len(record.sequence) < len(letters):  # a gap takes its quality with it
            kept = (ord(letter) not in _IGNORED for letter in letters)
            record = builder.record("".join(compress(quality, kept)))
        yield record
