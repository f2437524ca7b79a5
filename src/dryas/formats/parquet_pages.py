"""Decodes the plainest columns of Parquet, in under half of Arrow's time.

Those are flat, have no nulls, and are stored as they are or by a dictionary. Text and decimals keep
their dictionary. Anything else, and anything amiss, is left to Arrow, which also words the error.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dryas.columns.arrow import encoded, to_arrow
from dryas.kernels import pages as kernels
from dryas.kernels.pages import CODED, COUNT, DICTIONARY, END, KIND, PLAIN, SPARE, START

_CODECS = {"UNCOMPRESSED": None, "SNAPPY": None, "ZSTD": "zstd", "GZIP": "gzip"}  # for Arrow
_STORED = {"INT32": "i4", "INT64": "i8", "FLOAT": "f4", "DOUBLE": "f8"}
_AS_STORED = {
    "i4": ("int32", "date32"),
    "i8": ("int64", "timestamp[ms", "timestamp[us", "timestamp[ns"),
    "f4": ("float",),
    "f8": ("double",),
}
_LARGEST_TEXT = 32 << 10  # bytes of a dictionary


class _LeftToArrowError(Exception):
    pass


class Decoder(NamedTuple):
    """For one column of a file."""

    kind: Any  # of the values that it gives
    is_optional: bool
    width: int  # of a stored value; 0 for text
    values_in: Callable[[NDArray[np.uint8], int, int], Any]  # from a start, so many

    @staticmethod
    def of(column: Any, kind: Any) -> Decoder | None:
        """`column` is its part of Parquet's own schema."""
        physical, dtype = column.physical_type, _STORED.get(column.physical_type)
        is_decimal = pa.types.is_decimal128(kind) and kind.precision <= 18
        made = partial(
            Decoder,
            pa.decimal64(kind.precision, kind.scale) if is_decimal else kind,
            column.max_definition_level == 1,
        )
        if column.max_definition_level > 1:
            return None
        if physical == "BYTE_ARRAY" and kind in ("string", "large_string"):
            return made(0, _texts)
        if physical == "FIXED_LEN_BYTE_ARRAY" and is_decimal and 0 < column.length <= 8:
            return made(column.length, partial(_big_endian, column.length))
        if dtype and ((is_decimal and dtype[0] == "i") or str(kind).startswith(_AS_STORED[dtype])):
            return made(int(dtype[1]), partial(_words, f"i{dtype[1]}"))
        return None

    def decoded(self, descriptor: int, chunk: Any) -> Any:
        """One row group's part of the column, or None."""
        with suppress(_LeftToArrowError, ValueError, MemoryError, pa.ArrowException, OSError):
            start, count = chunk.data_page_offset, chunk.num_values
            if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
                start = chunk.dictionary_page_offset
            _require(chunk.compression in _CODECS and not chunk.file_path)
            _require(self.width or chunk.data_page_offset - start < _LARGEST_TEXT)
            stored = np.empty((size := chunk.total_compressed_size) + SPARE, np.uint8)
            _require(os.preadv(descriptor, [stored[:size].data], start) == size)
            pages = _pages_in(stored, self.is_optional)
            rows = pages.tolist()
            _require(rows and sum(e[COUNT] for e in rows if e[KIND] != DICTIONARY) == count)
            _require(rows[-1][END] <= chunk.total_uncompressed_size)
            data, codes = _expanded(stored, pages, chunk.compression), np.empty(count + 8, "u4")
            _require(kernels.decode(data, pages, codes))
            return self._assembled(data, pages.tolist(), codes)
        return None

    def _assembled(self, data: Any, pages: list[list[int]], codes: NDArray[np.uint32]) -> Any:
        """A writer starts with a dictionary, if at all, and may give it up part of the way."""
        coded = sum(each[COUNT] for each in pages if each[KIND] == CODED)
        plain = [each for each in pages if each[KIND] == PLAIN]
        _require(self.width or (coded and not plain))
        dictionary = self._values(data, pages[0]) if coded else None
        if not plain and (not self.width or pa.types.is_decimal(self.kind)):
            indices = to_arrow(codes[:coded], pa.int32())
            values = self._array(dictionary) if self.width else encoded(dictionary)
            return pa.DictionaryArray.from_arrays(indices, values, safe=False)
        whole = np.empty(len(codes) - 8, f"i{self.kind.byte_width}")
        if dictionary is not None:
            kernels.gather(dictionary.astype(whole.dtype), codes[:coded], whole)
        for each in plain:
            whole[coded : (coded := coded + each[COUNT])] = self._values(data, each)
        return self._array(whole)

    def _values(self, data: Any, page: list[int]) -> Any:
        _require(page[START] + page[COUNT] * self.width <= page[END])
        return self.values_in(data[: page[END] + 8 * bool(self.width)], page[START], page[COUNT])

    def _array(self, words: Any) -> Any:
        return to_arrow(np.require(words, f"i{self.kind.byte_width}", "A"), self.kind)


def _require(condition: object) -> None:
    if not condition:
        raise _LeftToArrowError


def _pages_in(stored: Any, is_optional: bool, most: int = 32) -> NDArray[np.int64]:
    count = kernels.find(stored, is_optional, pages := np.empty((most, 8), np.int64))
    return pages[:count] if count <= most else _pages_in(stored, is_optional, count)


def _expanded(stored: Any, pages: NDArray[np.int64], compression: str) -> NDArray[np.uint8]:
    data = np.empty(pages[-1, END] + SPARE, np.uint8)
    if codec := _CODECS[compression]:
        for _, _, at, stop, start, end, is_compressed, _ in pages.tolist():
            part = stored[at:stop]
            part = pa.decompress(part, end - start, codec) if is_compressed else part
            data[start:end] = np.frombuffer(part, np.uint8)
    else:
        _require(kernels.expand(stored, pages, data, compression == "SNAPPY"))
    return data


def _words(dtype: str, data: Any, start: int, count: int) -> Any:
    return np.frombuffer(data, dtype, count, start)


def _big_endian(width: int, data: Any, start: int, count: int) -> Any:
    return np.ndarray(count, ">i8", data, start, (width,)) >> 64 - 8 * width


def _texts(data: Any, start: int, count: int) -> list[str]:
    texts, rest = [], data[start:].data
    for _ in range(count):
        stop = 4 + int.from_bytes(rest[:4], "little")
        _require(stop <= len(rest))
        texts.append(str(rest[4:stop], "utf-8"))
        rest = rest[stop:]
    return texts
