"""A scan's parts, where it takes a job to find them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dryas.lambdas.forecast import is_explaining


class DeferredParts(Sequence[Any]):
    """They are found when they are first needed, and so on the engine that runs the query."""

    def __init__(self, find: Callable[[], Sequence[Any]], expected: int) -> None:
        self._find, self._expected = find, expected
        self._parts: Sequence[Any] | None = None

    @property
    def expected(self) -> int:
        """Their number, as far as it is known without the job."""
        return self._expected if self._parts is None else len(self._parts)

    def found(self) -> Sequence[Any]:
        if self._parts is None:
            self._parts = self._find()
        return self._parts

    def __call__(self) -> Sequence[Any]:
        """As a scan's `coarse`."""
        return self

    def __len__(self) -> int:
        return self.expected if is_explaining.get() else len(self.found())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.found())

    def __getitem__(self, index: Any) -> Any:
        return self.found()[index]
