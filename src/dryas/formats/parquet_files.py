"""Opens a Parquet file wherever it is, and keeps the footers of those on a disk."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dryas.errors import InputError
from dryas.formats.files import is_compressed, is_url, open_bytes
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.stamps import Stamp, stamps_of, unchanged
from dryas.formats.table import (
    without_views,
)

_SMALL_DICTIONARY = 32 << 10  # bytes; a column with a larger one may have given up on it
TEXTS = pa.string(), pa.large_string()


class Footer:
    def __init__(self, file: Any) -> None:
        self.metadata, self.leaves = file.metadata, leaves_of(file)
        self._schema, self._decoders = without_views(file.schema_arrow), dict[str, Any]()

    def decoder_of(self, name: str) -> Any:
        from dryas.formats.parquet_pages import Decoder

        if name not in self._decoders and name in self.leaves:
            stored = self.metadata.schema.column(self.leaves[name])
            self._decoders[name] = Decoder.of(stored, self._schema.field(name).type)
        return self._decoders.get(name)


def footer_of(path: str) -> Footer:
    """Of a file on a disk. It takes longer to parse than a row group does to read."""
    with unchanged(path), blaming(path):
        (stamp,) = stamps_of([path])
        is_settled = stamp is not None and not stamp.is_recent
        return (_parsed_footer if is_settled else _parsed_footer.__wrapped__)(path, stamp)


@lru_cache(maxsize=16)
def _parsed_footer(path: str, _: Stamp | None) -> Footer:
    with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        return Footer(file)


@contextmanager
def open_parquet(
    path: str,
    coded: Sequence[str] = (),
    groups: Sequence[int] = (),
    footer: Footer | None = None,
) -> Iterator[Any]:
    """The `coded` columns come as dictionaries, if that is how these row groups store them."""
    with ExitStack() as stack:
        source: Any = path
        if is_compressed(path) or is_url(path):
            source = stack.enter_context(open_bytes(path))
            source = pa.BufferReader(source.read()) if is_compressed(path) else source
        else:
            stack.enter_context(unchanged(path))
        options = {
            "pre_buffer": is_url(path),  # it saves round trips, and costs a copy
            "coerce_int96_timestamp_unit": "us",  # Spark's times; as ns they wrap round after 2262
            "page_checksum_verification": True,
        }
        with blaming(path):
            metadata = (footer or footer_of(path)).metadata if source is path else None
            file = stack.enter_context(pq.ParquetFile(source, metadata=metadata, **options))
            if names := _with_small_dictionaries(file, coded, groups):
                file = pq.ParquetFile(
                    source, metadata=file.metadata, read_dictionary=names, **options
                )
                stack.enter_context(file)
            yield file


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        refuse_other_formats(path, "Parquet", ["Parquet"])
        reason = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read as Parquet ({reason}); write it again") from None


def row_groups_of(file: Any) -> list[Any]:
    return list(map(file.metadata.row_group, range(file.num_row_groups)))


def leaves_of(file: Any) -> dict[str, int]:
    """Of the columns that are not nested; the field b of a struct a has the path `a.b` too."""
    columns = map(file.schema.column, range(len(file.schema)))
    return {each.name: index for index, each in enumerate(columns) if each.path == each.name}


def _with_small_dictionaries(file: Any, names: Sequence[str], groups: Sequence[int]) -> list[str]:
    def is_small(chunk: Any) -> bool:
        start = chunk.dictionary_page_offset if chunk.has_dictionary_page else None
        return start is not None and chunk.data_page_offset - start < _SMALL_DICTIONARY

    stored = file.schema_arrow
    texts = [name for name in names if stored.field(name).type in TEXTS]
    leaves = leaves_of(file) if texts else {}
    chunks = [file.metadata.row_group(number) for number in groups]
    return [name for name in texts if all(is_small(each.column(leaves[name])) for each in chunks)]
