"""Compressed files, in and out. The name says whether a file is one, and its first bytes how."""

import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from dryas.errors import DryasError, InputError, warn

CODECS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bgz": "bgzip",
    ".bgzf": "bgzip",
    ".bz2": "bz2",
    ".xz": "xz",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".zip": "zip",
}
_NOT_WRITTEN = ".7z .br .bz .bzip2 .deflate .lz .lz4 .lzma .lzo .rar .snappy .sz .z .zlib"
_NOT_WRITTEN += " .tar .tbz .tbz2 .tgz .txz .tzst"
_MAGIC = {
    "bgzip": rb"\x1f\x8b\x08\x04.{8}BC",
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar(\x0000|  \0)",
    "7z": rb"7z\xbc\xaf",
    "rar": rb"Rar!\x1a",
    "lz4": rb"\x04\x22\x4d\x18",
    "lzma": rb"\x5d\0\0.\0",
    "Unix compress": rb"\x1f\x9d",
}
_UNPACKED = rb"PAR1|\x93NUMPY|\xff\xfe|\xfe\xff|(?!BZh|\xfd|\x28\xb5)[^\0-\x08\x0e-\x1f]*\Z"
_START = 512  # bytes that tell a file's kind
_CHUNK = 1 << 16
_BGZF_BLOCK = 0xFF00  # bytes, which fit in a block of 64 KB even if they do not shrink
_BGZF_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
_BGZF_END = _BGZF_HEADER + bytes.fromhex("1b0003000000000000000000")


def split_name(name: str | os.PathLike[str]) -> tuple[str, str | None]:
    """In lower case, the suffix under that of any compression; and that compression."""
    stem, suffix = os.path.splitext(os.fspath(name).lower())
    return (os.path.splitext(stem)[1], CODECS[suffix]) if suffix in CODECS else (suffix, None)


def packing_of(file: Any) -> str | None:
    """The compression or the kind of archive, by the first bytes of a buffered file."""
    start = file.peek(_START)
    return next((name for name, magic in _MAGIC.items() if re.match(magic, start, re.S)), None)


def refuse_packed(path: str, file: Any) -> None:
    """For a file, or the content of a compressed one, that is about to be read as it is."""
    if kind := packing_of(file):
        suffix = next((suffix for suffix, codec in CODECS.items() if codec == kind), None)
        rename = f", or end its name in {suffix}" if suffix and not split_name(path)[1] else ""
        what = "archive" if kind in ("zip", "tar", "7z", "rar") else "compressed file"
        raise InputError(f"{path} holds a {kind} {what}; unpack it{rename}")


@contextmanager
def decompressed(path: str, file: Any, promised: str) -> Iterator[Any]:
    """A plain file is let through, since browsers unpack a download and keep its name."""
    if (codec := packing_of(file)) and codec in CODECS.values():
        with io.BufferedReader(_Content(_chunks(path, file, codec)), _CHUNK) as content:
            refuse_packed(path, content)
            yield content
    else:
        refuse_packed(path, file)
        if not re.match(_UNPACKED, file.peek(_START)[:_START]):
            raise _damaged(path, promised, "it does not start as one")
        yield file


@contextmanager
def zip_member(path: str, file: Any) -> Iterator[Any]:
    """The only file in a zip archive, opened; what macOS adds does not count."""
    import zipfile

    with _blaming(path, "zip"), zipfile.ZipFile(file) as archive:
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)\.(_|DS_Store$)", n)]
        if len(names) != 1:
            raise InputError(
                f"{path} is a zip archive of {len(names):,} files; unpack it, or choose among them "
                f"with a URL such as zip://{names[0] if names else '*.csv'}::{path}"
            )
        try:
            member = archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(f"{path} cannot be unzipped ({error}); unpack it first") from None
        with member:
            yield member


def _chunks(path: str, file: Any, codec: str) -> Iterator[bytes]:
    with ExitStack() as stack:
        stack.enter_context(_blaming(path, codec))
        if codec in ("bz2", "xz"):
            yield from _streams(file, codec)
            return
        if codec == "zip":
            stream = stack.enter_context(zip_member(path, file))
        elif codec == "zstd":
            import pyarrow as pa

            stream = stack.enter_context(pa.CompressedInputStream(file, "zstd"))
        else:
            import gzip

            stream = stack.enter_context(gzip.open(file))
        yield from iter(partial(stream.read, _CHUNK), b"")
    if codec == "bgzip":  # whose blocks are whole gzip files, so a cut between two does not show
        with suppress(InputError):  # from a web server that cannot go back
            file.seek(-len(_BGZF_END), os.SEEK_CUR)
            if file.read() != _BGZF_END:
                warn(f"{path} lacks bgzip's last block, so it may be cut short; copy it again")


def _streams(file: Any, codec: str) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` take a later stream that starts badly for the end of the file."""
    import bz2
    import lzma

    data = b""
    while data or (data := file.read(_CHUNK)):
        if not (data := data.lstrip(b"\0")):  # padding
            continue
        stream = bz2.BZ2Decompressor() if codec == "bz2" else lzma.LZMADecompressor()
        yield stream.decompress(data, _CHUNK)
        while not stream.eof:
            data = file.read(_CHUNK) if stream.needs_input else b""
            if stream.needs_input and not data:
                raise EOFError("it ends too soon")
            yield stream.decompress(data, _CHUNK)
        data = stream.unused_data


@contextmanager
def _blaming(path: str, codec: str) -> Iterator[None]:
    try:
        yield
    except (DryasError, MemoryError):
        raise
    except Exception as error:  # each codec has types of its own
        raise _damaged(path, codec, error) from None


def _damaged(path: str, codec: str, cause: object) -> InputError:
    return InputError(f"{path} is a damaged {codec} file ({cause}); copy it again")


class _Content(io.RawIOBase):
    """The bytes of some chunks, as a file that is read once from its start."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or next(self._chunks, b"")
        count = min(len(buffer), len(chunk))
        buffer[:count], self._rest = chunk[:count], chunk[count:]
        return count


def check_output_name(name: str | os.PathLike[str], *, is_text: bool) -> None:
    """Refuse a name that promises a compression or an archive that the file would not have."""
    suffix, codec = split_name(name)
    if suffix in _NOT_WRITTEN.split() or suffix in CODECS:
        raise InputError(
            f"cannot write {name}: {suffix} is not written; drop it, or compress text with one of "
            ".gz, .bgz, .bz2, .xz, .zst and .zip"
        )
    if codec and not is_text:
        raise InputError(f"cannot write {name}: only text is compressed; drop {Path(name).suffix}")


@contextmanager
def open_output(draft: Path, name: str | os.PathLike[str], suffix: str = "") -> Iterator[Any]:
    """Compressed as `name` says, and with no time in it, so that equal outputs have equal bytes.

    `suffix` is for the file in a zip archive, if `name` has none under `.zip`.
    """
    own_suffix, codec = split_name(name)
    with ExitStack() as stack:
        file = stack.enter_context(draft.open("wb"))
        member = Path(name).stem + ("" if own_suffix else suffix)
        yield stack.enter_context(_compressor(file, codec, member, stack)) if codec else file


def _compressor(file: Any, codec: str, member: str, stack: ExitStack) -> Any:
    import bz2
    import gzip
    import lzma
    import zipfile

    match codec:
        case "gzip":
            return gzip.GzipFile("", "wb", 6, file, mtime=0)
        case "bgzip":
            return _BgzfWriter(file)
        case "bz2":
            return bz2.BZ2File(file, "wb")
        case "xz":
            return lzma.LZMAFile(file, "wb")
        case "zip":
            entry = zipfile.ZipInfo(member)
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
            return archive.open(entry, "w", force_zip64=True)
    import pyarrow as pa

    return pa.CompressedOutputStream(file, codec)


class _BgzfWriter(io.BufferedIOBase):
    """gzip in blocks that state their sizes, which samtools and tabix need for an index."""

    def __init__(self, file: Any) -> None:
        self._file, self._pending = file, bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pending += data
        self._write_blocks(_BGZF_BLOCK)
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._write_blocks(1)
            self._file.write(_BGZF_END)

    def _write_blocks(self, smallest: int) -> None:
        while len(self._pending) >= smallest:
            body = zlib.compress(self._pending[:_BGZF_BLOCK], 6, wbits=31)[10:]  # past its header
            size = len(_BGZF_HEADER) + 2 + len(body)
            self._file.write(_BGZF_HEADER + (size - 1).to_bytes(2, "little") + body)
            del self._pending[:_BGZF_BLOCK]
