"""Goes through a task's partitions for as long as their values fit in its memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dryas.runtime.job import Output, StageFunction
from dryas.runtime.together import Together
from dryas.system.sizeof import weigh

HEADROOM = 4  # a task stops once its values take this many times what was planned for
_GROWTH = 8


class Stretches:
    """If it `may_join`, it computes ever longer stretches as one, as far as their weight allows."""

    def __init__(
        self,
        function: StageFunction,
        inputs: Callable[[int], Sequence[Sequence[Any]]],
        most_bytes: float,
        may_join: bool,
    ) -> None:
        self._function, self._inputs = function, inputs
        self._most_bytes, self._growth = most_bytes, _GROWTH if may_join else 1
        self._joined: Together | None = None
        self._held = 0

    def partitions(self, run: range) -> Iterator[int]:
        done, length = 0, 1
        while (stretch := run[done : done + length]) and self._held <= self._most_bytes:
            is_long = len(stretch) > 1
            self._joined = Together(self._function, stretch, self._inputs) if is_long else None
            yield from stretch
            done += len(stretch)
            fitting = done * self._most_bytes / HEADROOM / max(1, self._held)
            length = int(max(1, min(self._growth * length, fitting)))

    def inputs(self, partition: int) -> Sequence[Sequence[Any]]:
        return (self._joined.inputs if self._joined else self._inputs)(partition)

    def compute(self, partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
        output = (self._joined or self._function)(partition, inputs)
        self._held += weigh(output.value)
        return output
