"""Tables that are in memory already: Arrow's, pandas', Polars' and others."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dryas.errors import InputError
from dryas.formats.names import each_once
from dryas.formats.table import TableReader, without_views


class MemoryReader(TableReader):
    def batches(self, part: list[Any]) -> Iterator[Any]:
        whole = all(batch.num_columns == len(self.schema) for batch in part)
        return iter(part) if whole else (batch.select(self.schema.names) for batch in part)

    def may_be_null(self, parts: Sequence[Any], name: str) -> bool:
        return any(batch.column(name).null_count for part in parts for batch in part)


def as_table(source: Any) -> Any:
    if not any(hasattr(source, f"__arrow_c_{kind}__") for kind in ("stream", "array")):
        raise InputError(
            f"from_arrow takes a table of Arrow, pandas or Polars, not a {type(source).__name__}; "
            "use from_iterable or from_numpy"
        )
    try:
        table = source if isinstance(source, pa.Table) else pa.table(source)  # it imports pandas
    except (pa.ArrowException, ValueError, TypeError) as error:
        reason = "; ".join(map(str, error.args))
        raise InputError(
            f"from_arrow needs a table with one type in each column: {reason}"
        ) from None
    # pandas' row labels count as a column only if they have a name.
    kept = [i for i, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    table = table.select(kept)
    columns = [
        pc.run_end_decode(c) if pa.types.is_run_end_encoded(c.type) else c for c in table.columns
    ]
    table = pa.Table.from_arrays(columns, names=each_once(table.column_names))
    return table.cast(without_views(table.schema))
