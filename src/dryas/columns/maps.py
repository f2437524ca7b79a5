"""The value in a column of maps."""

from typing import Any


class Pairs(list[tuple[Any, Any]]):
    """A list of (key, value), as Arrow gives it, in which a key can be looked up as in a dict.

    In brackets an integer is a position, so such a key needs `get`.
    """

    __slots__ = ("arrow_type",)
    arrow_type: Any  # since an empty map does not show it

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if isinstance(key, int | slice) else self._as_dict()[key]

    def __contains__(self, item: Any) -> bool:
        return super().__contains__(item) or any(key == item for key, _ in self)

    def __eq__(self, other: object) -> bool:
        return self._as_dict() == other if isinstance(other, dict) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def get(self, key: Any, default: Any = None) -> Any:
        return self._as_dict().get(key, default)

    def items(self) -> Any:
        return self._as_dict().items()

    def values(self) -> Any:
        return self._as_dict().values()

    @property
    def keys(self) -> Any:
        """`dict` puts each of an object's `keys` in brackets, if it has that method."""
        if any(isinstance(key, int | list | dict) for key, _ in self):
            raise AttributeError("this map has no keys(); call dict() on it first")
        return self._as_dict().keys

    def _as_dict(self) -> dict[Any, Any]:
        return dict(iter(self))
