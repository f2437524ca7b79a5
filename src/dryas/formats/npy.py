"""NumPy's `.npy` files, read and written a part at a time."""

import io
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import prod
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.errors import InputError
from dryas.formats.files import is_compressed, is_url, open_bytes, size_of
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.stamps import unchanged

_WIDE_ROW = 8 << 10  # bytes; from here on, a call for each row of a block costs little
_BAND_BYTES = 4 << 20
_LONGEST_HEADER = 1 << 14  # bytes; NumPy takes 10,000, but only looks once it has read them all
_MOST_EMPTY_ROWS = 1 << 32  # they take no bytes, so the file's size does not limit them


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    offset: int


class Slice(NamedTuple):
    path: str
    start: int
    stop: int


def read_header(path: str) -> Header:
    with open_bytes(path) as whole, io.BytesIO(whole.read(_LONGEST_HEADER)) as file:
        try:
            old = np.lib.format.read_magic(file) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            header = Header(*read(file), file.tell())
        except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError):
            refuse_other_formats(path, ".npy", ["NumPy's .npy"])
            raise InputError(f"{path} is not a .npy file; write it with numpy.save") from None
    if header.dtype.hasobject or min(header.shape, default=-1) < 0:
        raise InputError(f"{path} holds no rows of plain values; save a numeric array")
    size = header.offset + prod(header.shape) * header.dtype.itemsize
    if size_of(path) < size and not is_compressed(path):
        raise InputError(f"{path} is cut short: it should have {size:,} bytes; write it again")
    if size == header.offset and prod(filter(None, header.shape)) > _MOST_EMPTY_ROWS:
        raise InputError(f"{path} claims the shape {header.shape}, with no values; write it again")
    return header


def split(
    files: Sequence[str], lengths: Sequence[int], spans: Sequence[slice]
) -> list[list[Slice]]:
    """Each span of all the files' rows, as slices of the files.

    A compressed file cannot be read from its middle, so it goes whole with its first row.
    """
    starts = list(accumulate(lengths, initial=0))
    parts: list[list[Slice]] = []
    for span in spans:
        parts.append([])
        for index in range(bisect_right(starts, span.start) - 1, len(files)):
            start, stop = span.start - starts[index], span.stop - starts[index]
            if stop <= 0:
                break
            if not is_compressed(files[index]):
                parts[-1].append(Slice(files[index], max(start, 0), min(stop, lengths[index])))
            elif start <= 0:
                parts[-1].append(Slice(files[index], 0, lengths[index]))
    return parts


def read_slices(slices: list[Slice]) -> Iterator[NDArray[Any]]:
    for path, start, stop in slices:
        if is_compressed(path):
            yield _read_compressed(path)
        elif is_url(path):
            yield _read_remote(path, start, stop)
        elif start < stop:  # copied, because every mapping would hold a file open
            with unchanged(path):
                rows = np.array(np.load(path, mmap_mode="r")[start:stop], order="C")
            yield rows


def _read_compressed(path: str) -> NDArray[Any]:
    """Memory is taken as the values arrive, since the header may claim any size."""
    shape, fortran_order, dtype, offset = read_header(path)
    data = bytearray()
    with open_bytes(path) as file:
        while band := file.read(_BAND_BYTES):  # to the end, where the checksum is
            data += band
    if len(data) < offset + prod(shape) * dtype.itemsize:
        raise InputError(f"{path} is cut short; write it again")
    return np.ndarray(shape, dtype, data, offset, order="F" if fortran_order else "C")


def _read_remote(url: str, start: int, stop: int) -> NDArray[Any]:
    shape, fortran_order, dtype, offset = read_header(url)
    with open_bytes(url) as file:
        if fortran_order:  # a row is spread over the whole file
            return np.array(np.lib.format.read_array(file)[start:stop], order="C")
        row_bytes = prod(shape[1:]) * dtype.itemsize
        file.seek(offset + start * row_bytes)
        data = file.read((stop - start) * row_bytes)
    return np.frombuffer(data, dtype).reshape(stop - start, *shape[1:])


def read_block(path: str, header: Header, rows: range, columns: range) -> NDArray[Any]:
    """Of a matrix. A mapping would bring in the pages around the block too."""
    if header.fortran_order:
        flipped = header._replace(shape=header.shape[::-1], fortran_order=False)
        return read_block(path, flipped, columns, rows).T
    block, size = np.empty((len(rows), len(columns)), header.dtype), header.dtype.itemsize
    if not block.size:
        return block
    stride = header.shape[1] * size
    first = header.offset + rows.start * stride + columns.start * size
    with open_bytes(path) as file:

        def read(top: int, data: NDArray[np.uint8]) -> None:
            file.seek(first + top * stride)
            if file.readinto(data) < len(data):
                raise InputError(f"{path} is cut short; write it again")

        if len(columns) == header.shape[1]:
            read(0, block.reshape(-1).view(np.uint8))
        elif stride >= _WIDE_ROW:
            for top, row in enumerate(block.view(np.uint8)):
                read(top, row)
        else:
            for top in range(0, len(rows), height := _BAND_BYTES // stride):
                band = block[top : top + height]
                read(top, data := np.empty((len(band) - 1) * stride + band[0].nbytes, np.uint8))
                band[:] = np.ndarray(band.shape, header.dtype, data, strides=(stride, size))
    return block


def write_header(file: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> int:
    """Returns where the values start."""
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.tell()


def mapped(
    file: IO[bytes], start: int, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> NDArray[Any]:
    file.flush()
    if not shape or not all(shape):
        file.seek(start)
        return np.frombuffer(file.read(), dtype).reshape(shape)
    # A private mapping can be written to, but the kernel may refuse one larger than memory.
    small = dtype.itemsize * prod(shape) < 1 << 30
    return np.asarray(np.memmap(file, dtype, "c" if small else "r", start, shape))
