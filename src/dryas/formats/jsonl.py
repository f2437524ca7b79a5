"""JSON Lines: an object on each line, as a row of a table with one type for each column."""

import datetime as dt
import io
import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.json

from dryas.columns.arrow import to_numpy
from dryas.errors import InputError, warn
from dryas.formats import text
from dryas.formats.files import Piece
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.table import RecordClass, TableReader, arrow_type
from dryas.formats.times import IN_UTC, as_times, has_zone

LONGEST_LINE = 256 << 20  # characters
DEEPEST = 100  # objects and arrays, one inside another
MOST_CELLS = 1 << 28  # keys × lines of the sample; Arrow keeps a place for each absent value

_BLOCK = 4 << 20  # characters
_SAMPLE = 16 << 20
_PLACES, _SPOT = 64, 1 << 20  # a key with only nulls is sought in so many blocks of this size
_BEYOND_ARROW = (b"NaN", b"Infinity", b"[null")  # it refuses the first two, and garbles the third
_NOT_AN_OBJECT = re.compile(rb"\n[ \t]*[^{\s]")
_LONG_INTEGER = re.compile(r"[:,\[]\s*-?(\d{16,400})\s*(?=[,\]}])")
_NOT_OPENERS = bytes(set(range(256)) - set(b"[{\n"))
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_CLASSES = {  # of the values that a type of Arrow's takes
    pa.null().id: (),
    pa.bool_().id: (bool,),
    pa.int64().id: (int,),
    pa.float64().id: (int, float),
    pa.string().id: (str,),
    pa.list_(pa.null()).id: (list,),
    pa.struct([]).id: (dict,),
}
_TOO_DEEP = f"this is nested past the limit of {DEEPEST} levels; flatten it"


@dataclass(frozen=True, kw_only=True)
class JsonLinesReader(TableReader):
    stored: Any  # the schema that the text is parsed with
    encoding: str
    skips_other_keys: bool = False

    def only(self, names: Sequence[str]) -> Self:
        return replace(super().only(names), skips_other_keys=True)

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
                raise _fault(piece.path, blocks, self._table, self.stored, error) from None

    def _table(self, block: str) -> Any:
        names = self.schema.names
        table = _parse(block, self.stored, names if self.skips_other_keys else None)
        return pa.table([_as_field(table[field.name], field) for field in self.schema], self.schema)


def _as_field(column: Any, field: Any) -> Any:
    if column.type == field.type:  # Arrow's cast would spoil lists of nulls even so
        return column
    is_time = pa.types.is_temporal(field.type)
    return as_times(column, field.type, field.name) if is_time else column.cast(field.type)


def reader(files: Sequence[str], cls: type | None, encoding: str) -> JsonLinesReader:
    """The columns are the keys found at the start of the data, or else the fields of `cls`."""
    refuse_other_formats(files[0], "JSON Lines", ["JSON"])
    samples = list(_samples(files, encoding))
    if cls is None or not samples:
        schema = _infer(samples, files, encoding)
        if samples and not schema.names:
            raise InputError(
                f"{samples[0][0]} starts with only empty objects, so has no columns; use read_json"
            )
        _warn_of_columns_as_objects(samples, schema)
        return JsonLinesReader(schema=schema, stored=schema, encoding=encoding)
    firsts: dict[str, Any] = {}
    for key, values in (item for sample in samples for item in _values_by_key(*sample).items()):
        firsts[key] = firsts.get(key) or next(filter(None, values), None)
    record = RecordClass.matching(cls, list(firsts), files[0])
    names = list(record.columns.values())
    found = _infer(samples if len(record.types) < len(names) else [], files, encoding)
    declared = {
        name: IN_UTC if kind is dt.datetime and has_zone(firsts[name]) else arrow_type(kind)
        for name, kind in record.types.items()
    }
    kinds = [declared[name] if name in declared else found.field(name).type for name in names]
    schema = pa.schema(zip(names, kinds, strict=True))
    stored = pa.schema(each.with_type(_dates_as_text(each.type)) for each in schema)
    return JsonLinesReader(
        schema=schema, record=record, stored=stored, encoding=encoding, skips_other_keys=True
    )


def _samples(files: Sequence[str], encoding: str) -> Iterator[tuple[str, str]]:
    budget = _SAMPLE
    for path in files:
        with text.open_text(Piece(path), encoding, newline=None) as file:
            if (start := text.read_block(file, budget, LONGEST_LINE)).strip():
                yield path, start
        if (budget := budget - max(len(start), 1 << 16)) <= 0:
            return


def _values_by_key(path: str, start: str) -> dict[str, list[Any]]:
    values = defaultdict(list)
    for number, line in enumerate(io.StringIO(start), 1):
        if complaint := _complaint(line):
            raise InputError(f"{path}, line {number}: {complaint}")
        for key, value in json.loads(line).items() if line.strip() else ():
            values[key].append(value)
    return values


def _infer(samples: list[tuple[str, str]], files: Sequence[str], encoding: str) -> Any:
    """Where the samples have only nulls or empty lists, places all through the data are tried."""
    types: dict[str, Any] = {}
    for path, start in samples:
        _refuse_endless_keys(path, start)
        types = _widened(types, path, start)
    if not (names := [name for name, kind in types.items() if _has_leaf(pa.types.is_null, kind)]):
        return pa.schema(types)
    for part in (parts := list(filter(None, text.split(files, encoding, _PLACES)))):
        blocks = (
            b for piece in part for b in text.read_blocks(piece, encoding, _SPOT, LONGEST_LINE)
        )
        with suppress(InputError):  # what is wrong there counts only if the query gets so far
            for block in islice(blocks, _PLACES // len(parts)):
                try:
                    _parse(block, pa.schema(types), names)
                except pa.ArrowInvalid:
                    wider = _widened(types, part[0].path, block)
                    types |= {name: wider[name] for name in names}
    return pa.schema(types)


def _widened(known: dict[str, Any], path: str, block: str) -> dict[str, Any]:
    """A key with two types keeps the first. The second is an error for a query that uses it."""
    try:
        found = {each.name: each.type for each in _parse(block).schema}
    except pa.ArrowInvalid:
        found = {key: _first_type(own) for key, own in _values_by_key(path, block).items()}
    types = dict(known)
    for key, kind in zip(found, map(_dates_as_text, found.values()), strict=True):
        if types.setdefault(key, kind) != kind:
            both = [pa.schema({key: each}) for each in (types[key], kind)]
            with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
                types[key] = pa.unify_schemas(both, promote_options="permissive")[0].type
    return types


def _first_type(values: list[Any]) -> Any:
    """That of as many of the first values as have one."""
    if not _are_alike(values):
        ends = range(1, len(values))
        values = values[: bisect_left(ends, True, key=lambda end: not _are_alike(values[:end]))]
    return pa.infer_type(values)


def _are_alike(values: list[Any]) -> bool:
    try:
        return not _misfit(values, pa.infer_type(values))
    except (ValueError, TypeError):
        return False


def _has_leaf(test: Callable[[Any], bool], kind: Any) -> bool:
    members = (kind.field(index).type for index in range(kind.num_fields))
    return test(kind) or any(_has_leaf(test, each) for each in members)


def _warn_of_columns_as_objects(samples: list[tuple[str, str]], schema: Any) -> None:
    are_indexed = (pa.types.is_struct(kind) and "0" in kind.names for kind in schema.types)
    if samples and all(are_indexed) and "\n" not in samples[0][1].strip():
        warn(
            f"{samples[0][0]} is one row, and looks like a whole table from pandas; for its rows, "
            "save it with to_json(orient='records', lines=True)"
        )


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
                    f"limit of {MOST_CELLS:,} cells; use read_json"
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
                    "keep every digit, use read_json"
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


def _parse(block: str, schema: Any = None, names: list[str] | None = None) -> Any:
    """Without a `schema`, the types are inferred. Given `names` in it, other keys are free."""
    data = block.encode() + b"\n"
    if _NOT_AN_OBJECT.search(b"\n" + data):  # on a line of `null`, Arrow can crash
        raise pa.ArrowInvalid("a line is not an object")
    in_python = any(word in data for word in _BEYOND_ARROW)
    # Depth overflows Arrow's stack, unless a schema stops it first.
    if (schema is None or in_python) and _is_too_deep(data):
        raise pa.ArrowInvalid(_TOO_DEEP)
    wanted = pa.schema(map(schema.field, names)) if names else schema
    if in_python:
        return _parse_in_python(block, wanted, names)
    if names is None:
        return _parse_in_arrow(data, schema, "infer" if schema is None else "error")
    # Arrow would also skip the new keys of an object inside a column that is wanted.
    if not any(_has_leaf(pa.types.is_struct, kind) for kind in wanted.types):
        return _parse_in_arrow(data, wanted, "ignore")
    with suppress(pa.ArrowInvalid):
        return _parse_in_arrow(data, schema, "error")
    return _parse_in_python(block, wanted, names)


def _parse_in_arrow(data: bytes, schema: Any, other_keys: str) -> Any:
    read = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    syntax = pyarrow.json.ParseOptions(schema, unexpected_field_behavior=other_keys)
    return pyarrow.json.read_json(pa.BufferReader(data), read, syntax)


def _parse_in_python(block: str, schema: Any, names: list[str] | None) -> Any:
    try:
        objects = [json.loads(line) for line in block.split("\n") if line.strip()]
        if names is not None:
            objects = [{name: each.get(name) for name in names} for each in objects]
        if schema is None:
            schema = pa.schema(pa.infer_type(objects))
        # Arrow would drop a new key, take `true` for 1.0, and take text for a list of letters.
        if misfit := _misfit(objects, pa.struct(schema)):
            raise ValueError(misfit)
        return pa.Table.from_pylist(objects, schema)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise pa.ArrowInvalid(str(error)) from None


def _misfit(values: list[Any], kind: Any, key: str = "") -> str | None:
    """How any of these values of a key differs from its type."""
    values = [each for each in values if each is not None]
    if others := set(map(type, values)).difference(_CLASSES[kind.id]):
        known = "only nulls" if pa.types.is_null(kind) else kind
        return f"the key {key!r} has {min(each.__name__ for each in others)} after {known}"
    if pa.types.is_list(kind):
        return _misfit(list(chain.from_iterable(values)), kind.value_type, key)
    if not pa.types.is_struct(kind):
        return None
    prefix = key and f"{key}."
    if new := set().union(*values).difference(kind.names):
        return f"the key {prefix + min(new)!r} is new"
    found = (_misfit([v.get(f.name) for v in values], f.type, prefix + f.name) for f in kind)
    return next(filter(None, found), None)


def _fault(
    path: str, blocks: Iterable[str], parse: Callable[[str], Any], schema: Any, cause: Any
) -> InputError:
    """Arrow knows neither the line nor the key, so this looks for the shortest text that fails."""

    def failure(lines: list[str]) -> str:
        try:
            parse("\n".join(lines))
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            return re.sub(r"^JSON parse error: | in row \d+$", "", str(error))
        return ""

    def complaint_in(lines: list[str]) -> tuple[int, str]:
        index = bisect_left(range(len(lines)), True, key=lambda at: bool(failure(lines[: at + 1])))
        if complaint := _complaint(lines[index]):
            return index, complaint
        reason = failure(lines[index : index + 1])
        for key, value in json.loads(lines[index]).items():
            if failure([json.dumps({key: value})]):
                misfit = _misfit([{key: value}], pa.struct(schema)) or f"the key {key!r}: {reason}"
                reason = misfit if _are_alike([value]) else f"the key {key!r} mixes types in a list"
                break
        return index, (
            f"this row does not fit the columns before it ({reason}); correct it, pass schema=, "
            "or use read_json"
        )

    before = 0
    for block in blocks:
        if failure(lines := block.removesuffix("\n").split("\n")):
            index, complaint = complaint_in(lines)
            return InputError(f"{path}, line {before + index + 1}: {complaint}")
        before += len(lines)
    return InputError(f"{path}: {cause}; correct the file")


def _complaint(line: str) -> str | None:
    remedy = "put one on each line, or use read_json"
    if line.lstrip().startswith("["):
        return f"this is an array, not a JSON object; {remedy}"
    if len(line) > DEEPEST and _is_too_deep(line.encode()):
        return _TOO_DEEP
    try:
        if not line.strip() or isinstance(json.loads(line), dict):
            return None
    except ValueError as error:
        return f"this is not one whole JSON object ({error.args[0]}); {remedy}"
    return f"this is not a JSON object; {remedy}"
