"""JSON Lines: an object on each line, as a row of a table with one type for each column."""

import io
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.json

from dryas.errors import InputError
from dryas.formats import text
from dryas.formats.files import Piece
from dryas.formats.table import RecordClass, TableReader, arrow_type

_BLOCK = 4 << 20  # characters
_SAMPLE = 16 << 20
_BEYOND_ARROW = (b"NaN", b"Infinity", b"[null")  # it refuses the first two, and garbles the third
_NOT_AN_OBJECT = re.compile(rb"\n[ \t]*[^{\s]")


@dataclass(frozen=True, kw_only=True)
class Reader(TableReader):
    stored: Any  # the schema that the text is parsed with
    encoding: str
    other_keys: str  # "error", or with `schema=`, "ignore"

    def batches(self, part: list[Piece]) -> Iterator[Any]:
        for piece in part:
            try:
                for block in _blocks(piece, self.encoding):
                    yield from self._table(block).to_batches()
            except pa.ArrowInvalid as error:
                blocks = _blocks(Piece(piece.path), self.encoding)
                raise _fault(piece.path, blocks, self._table, error) from None

    def _table(self, block: str) -> Any:
        table = _parse(block, self.stored, self.other_keys)
        return table.select(self.schema.names).cast(self.schema)


def reader(files: Sequence[str], cls: type | None, encoding: str) -> Reader:
    """The columns are the keys found at the start of the data, or else the fields of `cls`."""
    samples = list(_samples(files, encoding))
    if cls is None or not samples:
        schema = _infer(samples)
        return Reader(schema=schema, stored=schema, encoding=encoding, other_keys="error")
    keys = _keys(samples)
    record = RecordClass.matching(cls, keys, files[0])
    names = list(record.columns.values())
    found = _infer(samples if len(record.types) < len(names) else [])
    kinds = [
        arrow_type(record.types[name]) if name in record.types else found.field(name).type
        for name in names
    ]
    schema = pa.schema(zip(names, kinds, strict=True))
    stored = pa.schema(each.with_type(_dates_as_text(each.type)) for each in schema)
    return Reader(
        schema=schema, record=record, stored=stored, encoding=encoding, other_keys="ignore"
    )


def _samples(files: Sequence[str], encoding: str) -> Iterator[tuple[str, str]]:
    budget = _SAMPLE
    for path in files:
        with text.open_text(Piece(path), encoding, newline=None) as file:
            if (start := file.read(budget) + file.readline()).strip():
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

        try:
            schema = widened(start)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise _fault(path, iter([start]), widened, error) from None
    return schema


def _dates_as_text(kind: Any) -> Any:
    """JSON has no dates, but Arrow takes text that looks like one for a time."""
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_dates_as_text(each.type)) for each in kind])
    if pa.types.is_list(kind):
        return pa.list_(_dates_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind


def _blocks(piece: Piece, encoding: str) -> Iterator[str]:
    with text.open_text(piece, encoding, newline=None) as file:
        while block := file.read(_BLOCK) + file.readline():
            yield block


def _parse(block: str, schema: Any = None, other_keys: str = "infer") -> Any:
    data = block.encode() + b"\n"
    if _NOT_AN_OBJECT.search(b"\n" + data):  # on a line of `null`, Arrow can crash
        raise pa.ArrowInvalid("a line is not an object")
    if any(word in data for word in _BEYOND_ARROW):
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


def _fault(path: str, blocks: Iterator[str], parse: Callable[[str], Any], cause: Any) -> InputError:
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
    try:
        if not line.strip() or isinstance(json.loads(line), dict):
            return None
    except ValueError as error:
        return f"this is not one whole JSON object ({error.args[0]}); put one on each line"
    return "this is not a JSON object; put one, in braces, on each line"
