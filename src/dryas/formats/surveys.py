"""A survey takes one look at each of many things, such as files, and leaves open who does so."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Found = TypeVar("Found")


class Survey(Protocol):
    def __call__(
        self, name: str, look: Callable[[Item], Found], items: Sequence[Item], in_python: bool = ...
    ) -> Iterator[Found]:
        """Acts as `map(look, items)` does. A look that runs mostly `in_python` holds the GIL."""


def in_driver(
    name: str, look: Callable[[Item], Found], items: Sequence[Item], in_python: bool = False
) -> Iterator[Found]:
    return map(look, items)
