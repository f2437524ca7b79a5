"""Columns in the names of folders, such as `year=2024`, as Hive, Spark and Arrow spell them."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from dryas.columns.arrow import pa
from dryas.errors import InputError

Texts = Sequence[str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 255  # bytes, on most disks
_TYPES = b"dryas.folder_columns"  # in a Parquet file's metadata
_FOLDER = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
_WEB_QUERY = re.compile(r"(https?://[^?]*)\?.*")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def folders_in(path: str) -> list[tuple[str, str | None]]:
    """The column and the value of each such folder above a file."""
    found = _FOLDER.findall(_WEB_QUERY.sub(r"\1", path))
    return [(_unescaped(name), None if text == _NULL else _unescaped(text)) for name, text in found]


def folder_for(name: str, text: str | None) -> str:
    # Readers skip a name that starts with one of these, and take those two values for a null.
    column = _escaped(name, name.startswith((".", "_")))
    value = _NULL if text is None else _escaped(text, text == _NULL or text.upper() == "NULL")
    if len(f"{column}={value}".encode()) > _LONGEST_NAME:
        raise InputError(
            f"the value {value[:40]!r}… of {name!r} is too long for the name of a folder; "
            "partition by a shorter column"
        )
    return f"{column}={value}"


def spelt(values: Any) -> list[str | None]:
    return values.cast(pa.string()).to_pylist()  # type: ignore[no-any-return]


def parsed(texts: Texts, kind: Any) -> Any:
    """Raises `pyarrow.ArrowException`. DuckDB once wrote a null as NULL."""
    if pa.types.is_null(kind):
        return pa.nulls(len(texts))
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    values = pa.array([None if each == "NULL" and not is_text else each for each in texts], "str")
    if pa.types.is_time(kind):  # which Arrow parses only after a date
        days = [each and f"1970-01-01 {each}" for each in values.to_pylist()]
        values = parsed(days, pa.timestamp(kind.unit))
    return values.cast(kind)


def type_of(texts: Texts, written: Any = None) -> Any:
    """The type that was `written`, if it fits. Else numbers, unless one would lose its spelling."""
    with suppress(pa.ArrowException):
        if written is not None and spelt(parsed(texts, written)) == list(texts):
            return written
    present = [each for each in texts if each is not None and each != "NULL"]
    if present and all(each.lower() in ("true", "false") for each in present):
        return pa.bool_()
    if present and all(_is_integer(each, 2**63) for each in present):
        return pa.int64()
    if present and all(_is_integer(each, 2**53) or _is_float(each) for each in present):
        return pa.float64()
    return pa.string()


def as_metadata(columns: Any) -> dict[bytes, bytes]:
    """For a file whose folders stand for this schema, since `1` may be text or a number."""
    return {_TYPES: base64.b64encode(columns.serialize())}


def types_written(schema: Any) -> dict[str, Any]:
    if (stored := (schema.metadata or {}).get(_TYPES)) is None:
        return {}
    return {e.name: e.type for e in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))}


def option_hint(name: str, paths: Sequence[str]) -> str:
    """To end a message which says that there is no such column."""
    is_there = any(name in dict(folders_in(path)) for path in paths)
    return f"; to read {name!r} from the folders' names, pass folder_columns=True" * is_there


def _is_integer(text: str, limit: int) -> bool:
    return bool(_INTEGER.fullmatch(text)) and -limit <= int(text) < limit


def _is_float(text: str) -> bool:
    with suppress(ValueError):
        return text[-1:].isdigit() and repr(float(text)) == text
    return False


def _escaped(text: str, with_first: bool) -> str:
    """Letters beyond ASCII stay as they are, since an escape is three times as long."""
    start, rest = (f"%{ord(text[0]):02X}", text[1:]) if with_first else ("", text)
    return start + re.sub(r"\W", lambda match: quote(match[0], safe=""), rest)


def _unescaped(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text
