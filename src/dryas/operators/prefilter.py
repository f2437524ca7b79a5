"""A copy of a filter that runs ahead of it, and leaves every error for the filter itself."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from dryas.operators.narrow import Filter


class Prefilter(Filter):
    def __init__(self, keep: Callable[[Any], Any]) -> None:
        super().__init__("filter", keep)
        self.label = self.functions[0].label = "a later filter, ahead of its turn"

    def each(self, values: Iterable[Any]) -> Iterator[Any]:
        return filter(self._may_be_kept, values)

    def _may_be_kept(self, record: Any) -> bool:
        try:
            return bool(self.functions[0].call(record))
        except Exception:
            return True
