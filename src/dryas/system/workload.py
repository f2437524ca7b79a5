"""What a running task tells its functions, and what they tell it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

UNTRIED = "there was too little work to repay compiling"  # a reason that is no obstacle
# These stand in place of a reason in a tally.
IN_ARRAYS = "arrays"  # operations over columns ran the records
IN_A_LOOP = "loop"  # they entered a fused loop, which does not count how many reach this function


class Workload(NamedTuple):
    later: float = 0  # partitions that this core may expect after the one that it has
    memory: int = 1 << 28
    check: Callable[[], None] = lambda: None  # raises, once the task is no longer wanted
    # Records, by a function's label and the reason why Python ran them; "" if machine code did.
    tally: dict[tuple[str, str], int] | None = None
    while_compiling: Callable[[], AbstractContextManager[object]] = nullcontext
    may_race: bool = True
    on_order: Callable[[], None] = lambda: None  # to say that a sum depends on its grouping

    @property
    def limits(self) -> tuple[int, Callable[[], None]]:
        return self.memory, self.check

    def note(self, label: str, reason: str, records: int) -> None:
        if self.tally is not None:
            self.tally[label, reason] = self.tally.get((label, reason), 0) + records


workload = ContextVar("dryas workload", default=Workload())  # noqa: B039
