"""`Row`: one record of a table."""

from collections import namedtuple
from functools import lru_cache
from operator import itemgetter
from typing import Any, ClassVar

from dryas.errors import warn


class Row(tuple[Any, ...]):
    """One record of a table. It is immutable and hashable, and a missing value in it is `None`.

    Read a column as `row.price`, `row["unit price"]` or `row[0]`. A row is also a tuple: it
    unpacks, and compares by its values. A column that has a method's name hides that method.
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

    def __contains__(self, value: object) -> bool:
        if isinstance(value, str) and value in self._positions:
            warn(
                f"`{value!r} in row` looks among the row's values, as in any tuple; to ask for the "
                f"column, use `{value!r} in row.keys()`, or for the value, `in tuple(row)`"
            )
        return tuple.__contains__(self, value)

    def get(self, name: str, default: Any = None) -> Any:
        """Return the column's value, even if it is `None`; `default` if there is no such column."""
        position = self._positions.get(name)
        return default if position is None else tuple.__getitem__(self, position)

    def keys(self) -> tuple[str, ...]:
        """Return the names of the columns. This makes `dict(row)` and `{**row}` work."""
        return tuple(self._positions)

    def _replace(self, /, **values: Any) -> "Row":
        """Return a new row with these values. A new name adds a column at the end."""
        fields = self._asdict() | values
        return row_type(tuple(fields))(fields.values())

    def _asdict(self) -> dict[str, Any]:
        """Return a dict. The underscore, as on a named tuple, keeps clear of column names."""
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
    if "_replace" in positions:
        members["_replace"] = property(itemgetter("_replace"))
    members |= {"__slots__": (), "_names": names, "_positions": positions}
    return type("Row", (Row,), members)


def _rebuild(names: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return row_type(names)(values)
