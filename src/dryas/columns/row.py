"""`Row`: one record of a table."""

from collections import namedtuple
from functools import lru_cache
from typing import Any, ClassVar


class Row(tuple[Any, ...]):
    """An immutable, hashable record. A null is `None`.

    Read a column as `row.price`, `row["unit price"]` or `row[0]`. A row is also a tuple: it
    unpacks, and compares by its values.
    """

    __slots__ = ()
    _positions: ClassVar[dict[str, int]] = {}

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __getitem__(self, name_or_position: Any) -> Any:
        if isinstance(name_or_position, str):
            if name_or_position not in self._positions:
                columns = ", ".join(self._positions)
                raise KeyError(f"there is no column {name_or_position!r}; the row has {columns}")
            name_or_position = self._positions[name_or_position]
        return tuple.__getitem__(self, name_or_position)

    def _asdict(self) -> dict[str, Any]:
        """The row as a dict. The underscore, as on a named tuple, keeps clear of column names."""
        return dict(zip(self._positions, self, strict=True))

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._names, tuple(self))


@lru_cache(maxsize=256)
def row_type(names: tuple[str, ...]) -> type[Row]:
    """The class of rows with these columns. Call it with one iterable of values."""
    accessors = vars(namedtuple("Accessors", names, rename=True))  # theirs run at C speed
    members = {name: accessors[name] for name in names if name in accessors and name[0] != "_"}
    positions = {name: position for position, name in enumerate(names)}
    members |= {"__slots__": (), "_names": names, "_positions": positions}
    return type("Row", (Row,), members)


def _rebuild(names: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return row_type(names)(values)
