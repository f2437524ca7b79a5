"""Decodes the plainest columns of Parquet, in under half of Arrow's time.

Those are flat, have no nulls, and are stored as they are or by a dictionary. Text and decimals keep
their dictionary. Anything else, and anything amiss, is left to Arrow, which also words the error.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dryas.columns.arrow import encoded, to_arrow
from dryas.columns.large import frozen
from dryas.kernels import runs

_CODECS = {"UNCOMPRESSED": None, "SNAPPY": "snappy", "ZSTD": "zstd", "GZIP": "gzip"}
_STORED = {"INT32": "i4", "INT64": "i8", "FLOAT": "f4", "DOUBLE": "f8"}
_AS_STORED = {
    "i4": ("int32", "date32"),
    "i8": ("int64", "timestamp[ms", "timestamp[us", "timestamp[ns"),
    "f4": ("float",),
    "f8": ("double",),
}
_LARGEST_TEXT = 32 << 10  # bytes of a dictionary
_SPARE = bytes(48)

# The numbers that parquet.thrift gives to the fields of a page's header, and to encodings.
_SIZE, _STORED_SIZE, _CHECKSUM, _DATA, _DICTIONARY, _DATA_2 = 2, 3, 4, 5, 7, 8
_PLAIN, _RLE, _BY_DICTIONARY = 0, 3, (2, 8)


class _LeftToArrowError(Exception):
    pass


class _Page(NamedTuple):
    values: int
    is_coded: bool
    data: memoryview


def decoded(source: Any, chunk: Any, column: Any, kind: Any) -> Any:
    """One column of one row group, or None. `column` is its part of Parquet's own schema."""
    if chunk.compression not in _CODECS or column.max_definition_level > 1 or chunk.file_path:
        return None
    with suppress(
        _LeftToArrowError, LookupError, ValueError, TypeError, pa.ArrowException, OSError
    ):
        convert = _converter(column, kind)
        start = chunk.data_page_offset
        if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
            start = chunk.dictionary_page_offset
        _require(
            column.physical_type != "BYTE_ARRAY" or chunk.data_page_offset - start < _LARGEST_TEXT
        )
        stored = memoryview(source.read_at(chunk.total_compressed_size, start)).cast("B")
        pages = _pages(stored, _CODECS[chunk.compression], column.max_definition_level == 1)
        array = _assembled(list(pages), convert, kind)
        return array if len(array) == chunk.num_values else None
    return None


def _require(condition: object) -> None:
    if not condition:
        raise _LeftToArrowError


def _converter(column: Any, kind: Any) -> Any:
    """It makes values of a page that stores them as they are."""
    physical, dtype = column.physical_type, _STORED.get(column.physical_type)
    if physical == "BYTE_ARRAY" and kind in ("string", "large_string"):
        return _texts
    if physical == "FIXED_LEN_BYTE_ARRAY" and pa.types.is_decimal128(kind) and column.length <= 8:
        return lambda page: _big_endian(page, column.length)
    is_decimal = pa.types.is_decimal128(kind) and dtype in ("i4", "i8")
    _require(dtype and (is_decimal or str(kind).startswith(_AS_STORED[dtype])))
    return lambda page: np.frombuffer(page.data, dtype, page.values)


def _texts(page: _Page) -> list[str]:
    texts, at = [], 0
    for _ in range(page.values):
        stop = at + 4 + int.from_bytes(page.data[at : at + 4], "little")
        _require(stop <= len(page.data))
        texts.append(str(page.data[at + 4 : (at := stop)], "utf-8"))
    return texts


def _big_endian(page: _Page, width: int) -> Any:
    data = b"".join([page.data[: page.values * width], _SPARE])
    _require(len(data) == page.values * width + len(_SPARE))
    return np.ndarray(page.values, ">i8", data, strides=(width,)) >> 64 - 8 * width


def _assembled(pages: list[_Page], convert: Any, kind: Any) -> Any:
    """A writer starts with a dictionary, if at all, and may give it up part of the way."""
    coded = [each for each in pages if each.is_coded]
    if not coded:
        _require(convert is not _texts)
        return _as_arrow(np.concatenate(list(map(convert, pages))), kind)
    _require(not pages[0].is_coded and all(each.is_coded for each in pages[1 : 1 + len(coded)]))
    dictionary, rest = convert(pages[0]), pages[1 + len(coded) :]
    codes = _unpacked([(each.data[1:], each.data[0], each.values) for each in coded])
    if not rest and (convert is _texts or pa.types.is_decimal(kind)):
        _require(codes.max(initial=0) < len(dictionary))
        values = encoded(dictionary) if convert is _texts else _as_arrow(dictionary, kind)
        return pa.DictionaryArray.from_arrays(to_arrow(codes.view(np.int32)), values, safe=False)
    _require(convert is not _texts)
    whole = np.empty(len(codes) + sum(each.values for each in rest), dictionary.dtype)
    words = f"i{whole.itemsize}"
    _require(runs.gather(frozen(dictionary.view(words)), frozen(codes), whole.view(words)))
    if rest:
        np.concatenate(list(map(convert, rest)), out=whole[len(codes) :])
    return _as_arrow(whole, kind)


def _as_arrow(values: NDArray[Any], kind: Any) -> Any:
    if not pa.types.is_decimal(kind):
        return to_arrow(values, kind)
    halves = np.empty((len(values), 2), np.int64)
    halves[:, 0] = values
    np.right_shift(values, 8 * values.itemsize - 1, out=halves[:, 1])
    return to_arrow(halves, kind)


def _unpacked(pieces: list[tuple[memoryview, int, int]]) -> NDArray[np.uint32]:
    """Each piece has its runs, the bits in a value, and the count of values."""
    spans, at = [], 0
    for data, width, count in pieces:
        _require(width <= 32 and count >= 0)
        spans.append((at, at := at + len(data), width, count))
    joined = np.frombuffer(b"".join([*(each[0] for each in pieces), _SPARE]), np.uint8)
    words = np.ndarray(len(joined) - 7, "<u8", joined, strides=(1,))
    out = np.empty(sum(each[2] for each in pieces) + 8, np.uint32)
    _require(runs.unpack(joined, words, np.array(spans), out))
    return out[:-8]


def _pages(stored: memoryview, codec: str | None, is_optional: bool) -> Iterator[_Page]:
    """The dictionary too, as a page that is not coded."""
    at, has_dictionary = 0, False
    while at < len(stored):
        is_first = not at
        header, at = _struct(stored, at)
        _require(_CHECKSUM not in header and 0 <= header[_STORED_SIZE] <= len(stored) - at)
        data, size = stored[at : (at := at + header[_STORED_SIZE])], header[_SIZE]
        if own := header.get(_DICTIONARY):
            _require(is_first and own[2] in (_PLAIN, _BY_DICTIONARY[0]))
            encoding, has_dictionary, data = _PLAIN, True, _expanded(data, size, codec)
        elif own := header.get(_DATA):
            encoding, data = own[2], _expanded(data, size, codec)
            if is_optional:
                _require(own[3] == _RLE)
                stop = 4 + int.from_bytes(data[:4], "little")
                _require_no_nulls(data[4:stop], own[1])
                data = data[stop:]
        else:
            own = header[_DATA_2]
            encoding, levels = own[4], own[5] + own[6]
            _require(not own[2] and levels >= 0)
            data = _expanded(data[levels:], size - levels, codec if own.get(7, True) else None)
        _require(own[1] >= 0 and encoding in (_PLAIN, *_BY_DICTIONARY * has_dictionary))
        yield _Page(own[1], encoding != _PLAIN, data)


def _expanded(data: memoryview, size: int, codec: str | None) -> memoryview:
    return memoryview(pa.decompress(data, size, codec)).cast("B") if codec else data


def _require_no_nulls(levels: memoryview, count: int) -> None:
    header, at = _varint(levels, 0)
    if header != 2 * count or levels[at] != 1:  # they are nearly always one run
        _require(_unpacked([(levels, 1, count)]).all())


def _struct(data: memoryview, at: int) -> tuple[dict[int, Any], int]:
    """Of Thrift's compact protocol, as far as a page's header uses it: its fields, and its end."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := data[at]:
        _require(byte >> 4)
        number, kind, at = number + (byte >> 4), byte & 15, at + 1
        if kind in (5, 6):
            zigzag, at = _varint(data, at)
            fields[number] = zigzag >> 1 ^ -(zigzag & 1)
        elif kind == 12:
            fields[number], at = _struct(data, at)
        elif kind == 8:
            size, at = _varint(data, at)
            at += size
        else:
            _require(kind in (1, 2))
            fields[number] = kind == 1
    return fields, at + 1


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[at]) > 127:
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1
