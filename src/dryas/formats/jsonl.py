"""JSON Lines: an object on each line, as a row of a table with one type for each column."""

import io
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from dryas.columns.arrow import to_numpy
from dryas.errors import InputError, warn
from dryas.formats import text
from dryas.formats.files import Piece
from dryas.formats.table import RecordClass, TableReader, arrow_type

LONGEST_LINE = 256 << 20  # characters
DEEPEST = 100  # objects and arrays, one inside another
MOST_CELLS = 1 << 28  # keys × lines of the sample; Arrow keeps a place for each absent value

_BLOCK = 4 << 20  # characters
_SAMPLE = 16 << 20
_BEYOND_ARROW = (b"NaN", b"Infinity", b"[null")  # it refuses the first two, and garbles the third
_NOT_AN_OBJECT = re.compile(rb"\n[ \t]*[^{\s]")
_LONG_INTEGER = re.compile(r"[:,\[]\s*-?(\d{16,400})\s*(?=[,\]}])")
_NOT_OPENERS = bytes(set(range(256)) - set(b"[{\n"))
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_TOO_DEEP = f"this is nested past the limit of {DEEPEST} levels; flatten it"


@dataclass(frozen=True, kw_only=True)
class JsonLinesReader(TableReader):
    stored: Any  # the schema that the text is parsed with
    encoding: str

    def batches(self, part: list[Piece]) -> Iterator[Any]:
        size = _BLOCK * text.blocks_at_once(len(self.stored))
        for piece in part:
            try:
                for block in text.read_blocks(piece, self.encoding, size, LONGEST_LINE):
                    table = self._table(block)
                    _warn_of_rounding(piece.path, table, block)
                    yield from table.to_batches()
            except pa.ArrowInvalid as error:
                blocks = text.read_blocks(Piece(piece.path), self.encoding, _BLOCK, LONGEST_LINE)
                raise _fault(piece.path, blocks, self._table, error) from None

    def _table(self, block: str) -> Any:
        table = _parse(block, self.stored, other_keys="ignore" if self.record else "error")
        if table.schema == self.schema:
            return table
        return table.select(self.schema.names).cast(self.schema)


def reader(files: Sequence[str], cls: type | None, encoding: str) -> JsonLinesReader:
    """The columns are the keys found at the start of the data, or else the fields of `cls`."""
    samples = list(_samples(files, encoding))
    if cls is None or not samples:
        schema = _infer(samples)
        if samples and not schema.names:
            raise InputError(
                f"{samples[0][0]} starts with only empty objects, so it has no columns; use "
                "read_text and json.loads"
            )
        return JsonLinesReader(schema=schema, stored=schema, encoding=encoding)
    record = RecordClass.matching(cls, _keys(samples), files[0])
    names = list(record.columns.values())
    found = _infer(samples if len(record.types) < len(names) else [])
    kinds = [
        arrow_type(record.types[name]) if name in record.types else found.field(name).type
        for name in names
    ]
    schema = pa.schema(zip(names, kinds, strict=True))
    stored = pa.schema(each.with_type(_dates_as_text(each.type)) for each in schema)
    return JsonLinesReader(schema=schema, record=record, stored=stored, encoding=encoding)


def _samples(files: Sequence[str], encoding: str) -> Iterator[tuple[str, str]]:
    budget = _SAMPLE
    for path in files:
        with text.open_text(Piece(path), encoding, newline=None) as file:
            if (start := text.read_block(file, budget, LONGEST_LINE)).strip():
                yield path, start
        if (budget := budget - max(len(start), 1 << 16)) <= 0:
            return


def _keys(samples: list[tuple[str, str]]) -> list[str]:
    keys: dict[str, Any] = {}
    for path, start in samples:
        for number, line in enumerate(io.StringIO(start), 1):
            if complaint := _complaint(line):
                raise InputError(f"{path}, line {number}: {complaint}")
            keys |= json.loads(line) if line.strip() else {}
    return list(keys)


def _infer(samples: list[tuple[str, str]]) -> Any:
    schema = pa.schema([])
    for path, start in samples:

        def widened(block: str, known: Any = schema) -> Any:
            found = [each.with_type(_dates_as_text(each.type)) for each in _parse(block).schema]
            return pa.unify_schemas([known, pa.schema(found)], promote_options="permissive")

        _refuse_endless_keys(path, start)
        try:
            schema = widened(start)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise _fault(path, [start], widened, error) from None
    return schema


def _refuse_endless_keys(path: str, sample: str) -> None:
    """Where ids serve as keys, the table grows as the square of the file. Its start shows that."""
    known, lines = 0, sample.count("\n")
    for share in 1024, 256, 64, 16, 4:
        with suppress(pa.ArrowInvalid):  # left for the parse that finds its line
            start = sample[: sample.find("\n", len(sample) // share) + 1]
            keys = sum(1 for column in _parse(start).columns for _ in _leaves(column))
            if keys == known and len(start) > 1 << 14:
                return
            if (known := keys) * lines > MOST_CELLS:
                raise InputError(
                    f"{path} has {keys:,} or more different keys in {lines:,} lines, past the "
                    f"limit of {MOST_CELLS:,} cells; use read_text and json.loads"
                )


def _leaves(column: Any) -> Iterator[Any]:
    for array in getattr(column, "chunks", [column]):
        if pa.types.is_struct(array.type):
            for field in array.flatten():
                yield from _leaves(field)
        elif pa.types.is_list(array.type):
            yield from _leaves(array.values)
        else:
            yield array


def _warn_of_rounding(path: str, table: Any, block: str) -> None:
    """An integer past int64, or among fractions, becomes a float."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        floats = (leaf for leaf in _leaves(column) if pa.types.is_float64(leaf.type) and len(leaf))
        sizes = (np.abs(to_numpy(leaf)) for leaf in floats)
        if large := {size for each in sizes for size in each[each >= 2**53][:1000].tolist()}:
            digits = _LONG_INTEGER.findall(block)
            if any(float(each) in large and float(each) != int(each) for each in digits):
                warn(
                    f"{path}: {name!r} is read as floats, which round its longest integers; to "
                    "keep every digit, use read_text and json.loads"
                )


def _is_too_deep(data: bytes) -> bool:
    if b"[" * (DEEPEST + 1) not in data.translate(bytes.maketrans(b"{", b"["), _NOT_OPENERS):
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(is_quote) | is_quote)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return bool(steps.cumsum(dtype=np.int32).max(initial=0) > DEEPEST)


def _dates_as_text(kind: Any) -> Any:
    """JSON has no dates, but Arrow takes text that looks like one for a time."""
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_dates_as_text(each.type)) for each in kind])
    if pa.types.is_list(kind):
        return pa.list_(_dates_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind


def _parse(block: str, schema: Any = None, other_keys: str = "infer") -> Any:
    data = block.encode() + b"\n"
    if _NOT_AN_OBJECT.search(b"\n" + data):  # on a line of `null`, Arrow can crash
        raise pa.ArrowInvalid("a line is not an object")
    in_python = any(word in data for word in _BEYOND_ARROW)
    # Depth overflows Arrow's stack, unless a schema stops it first.
    if (schema is None or in_python) and _is_too_deep(data):
        raise pa.ArrowInvalid(_TOO_DEEP)
    if in_python:
        return _parse_in_python(block, schema, other_keys)
    read = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    syntax = pyarrow.json.ParseOptions(schema, unexpected_field_behavior=other_keys)
    return pyarrow.json.read_json(pa.BufferReader(data), read, syntax)


def _parse_in_python(block: str, schema: Any, other_keys: str) -> Any:
    try:
        objects = [json.loads(line) for line in block.split("\n") if line.strip()]
        if other_keys != "ignore":
            found = pa.schema(pa.infer_type(objects))
            wider = pa.unify_schemas([schema or found, found], promote_options="permissive")
            if schema is not None and wider != schema:
                raise ValueError("a key is new, or has a new type")
            schema = wider
        return pa.Table.from_pylist(objects, schema)
    except (ValueError, TypeError, OverflowError) as error:
        raise pa.ArrowInvalid(str(error)) from None


def _fault(path: str, blocks: Iterable[str], parse: Callable[[str], Any], cause: Any) -> InputError:
    """Arrow does not know the line, so this looks for the shortest text that fails."""

    def failure(lines: list[str]) -> str:
        try:
            parse("\n".join(lines))
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            return re.sub(r"^JSON parse error: | in row \d+$", "", str(error))
        return ""

    def first_bad(lines: list[str]) -> int:
        return bisect_left(range(len(lines)), True, key=lambda at: bool(failure(lines[: at + 1])))

    before = 0
    for block in blocks:
        lines = block.removesuffix("\n").split("\n")
        if failure(lines):
            index = first_bad(lines)
            reason = failure(lines[: index + 1])
            complaint = _complaint(lines[index]) or (
                f"this row does not fit the columns before it ({reason}); correct it, pass "
                "schema=, or use read_text and json.loads"
            )
            return InputError(f"{path}, line {before + index + 1}: {complaint}")
        before += len(lines)
    return InputError(f"{path}: {cause}; correct the file")


def _complaint(line: str) -> str | None:
    if len(line) > DEEPEST and _is_too_deep(line.encode()):
        return _TOO_DEEP
    try:
        if not line.strip() or isinstance(json.loads(line), dict):
            return None
    except ValueError as error:
        return f"this is not one whole JSON object ({error.args[0]}); put one on each line"
    return "this is not a JSON object; put one, in braces, on each line"
