"""Parses JSON Lines, in Python where Arrow cannot, and finds the line of a fault."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.json

from dryas.errors import InputError
from dryas.formats.json_values import structure

DEEPEST = 100  # objects and arrays, one inside another
_BEYOND_ARROW = (b"NaN", b"Infinity", b"[null")  # it refuses the first two, and garbles the third
_NOT_AN_OBJECT = re.compile(rb"\n[ \t]*[^{\s]")
_NOT_OPENERS = bytes(set(range(256)) - set(b"[{\n"))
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


def parse_block(block: str, schema: Any = None, names: list[str] | None = None) -> Any:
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
    if not any(has_leaf(pa.types.is_struct, kind) for kind in wanted.types):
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


def _is_too_deep(data: bytes) -> bool:
    if b"[" * (DEEPEST + 1) not in data.translate(bytes.maketrans(b"{", b"["), _NOT_OPENERS):
        return False
    _, _, depths, _ = structure(data, depth=0, in_string=False)
    return bool(depths.max(initial=0) > DEEPEST)


def has_leaf(test: Callable[[Any], bool], kind: Any) -> bool:
    members = (kind.field(index).type for index in range(kind.num_fields))
    return test(kind) or any(has_leaf(test, each) for each in members)


def are_alike(values: list[Any]) -> bool:
    try:
        return not _misfit(values, pa.infer_type(values))
    except (ValueError, TypeError):
        return False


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


def first_fault(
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
        if complaint := complaint_of(lines[index]):
            return index, complaint
        reason = failure(lines[index : index + 1])
        for key, value in json.loads(lines[index]).items():
            if failure([json.dumps({key: value})]):
                misfit = _misfit([{key: value}], pa.struct(schema)) or f"the key {key!r}: {reason}"
                reason = misfit if are_alike([value]) else f"the key {key!r} mixes types in a list"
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


def complaint_of(line: str) -> str | None:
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
