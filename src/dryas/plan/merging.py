"""Merges the states of a fold in a tree, whose shape follows from their number alone.

On a cluster each level of the tree is a stage, so that few states reach the driver. On one machine
the driver merges them as they come, so that few are held. The bits and the errors are the same.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

from dryas.errors import TaskError
from dryas.plan.physical.pipeline import explained
from dryas.runtime.job import Narrow, Output, Stage
from dryas.runtime.shipping import private_copy

Merge: TypeAlias = Callable[[Iterator[Any]], Any]  # some states, in order, into one

MOST_IN_A_ROW = 256  # states, which need no tree
FAN_IN = 32
WHILE_MERGING = "while merging partitions"


def with_levels(stage: Stage, merge: Merge) -> Stage:
    """The last level before the root."""
    for count in _levels(stage.partitions):
        reads = [range(first, min(first + FAN_IN, count)) for first in range(0, count, FAN_IN)]
        name = f"merge {count:,} states"
        stage = Stage(name, len(reads), _MergeGroup(merge), (Narrow(stage, reads),))
    return stage


def combined(states: Iterator[Any], count: int, merge: Merge, root: Merge) -> Any:
    """What `root` makes of the last level."""
    if not (levels := _levels(count)):
        return root(states)
    for _ in levels:
        states = _merged_in_groups(states, merge)
    return _failing_last(root, states, states)


def _levels(count: int) -> list[int]:
    """How many states each takes in."""
    levels: list[int] = []
    while count > (FAN_IN if levels else MOST_IN_A_ROW):
        levels.append(count)
        count = -(-count // FAN_IN)
    return levels


def _merged_in_groups(states: Iterator[Any], merge: Merge) -> Iterator[Any]:
    for first in states:
        yield _failing_last(merge, chain([first], islice(states, FAN_IN - 1)), states)


def _failing_last(merge: Merge, group: Iterator[Any], level_below: Iterator[Any]) -> Any:
    """A stage starts only once the one before it has succeeded, so a failure there prevails."""
    try:
        return merge(group)
    except (Exception, TaskError):
        deque(level_below, 0)
        raise


@dataclass(frozen=True)
class _MergeGroup:
    merge: Merge

    def __call__(self, partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
        try:  # a merge may change its states, and a task may run twice
            return Output(self.merge(map(private_copy, inputs[0])), len(inputs[0]), 0)
        except TaskError as failure:
            raise explained(failure, WHILE_MERGING) from None
