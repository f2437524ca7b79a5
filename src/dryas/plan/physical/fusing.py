"""Chooses the steps of a stage that may become one loop, or pass columns to one another."""

from typing import Any, TypeAlias

from dryas.lambdas.fused import Grouping
from dryas.operators.function import RecordFunction
from dryas.operators.fusion import KINDS, FusedGroups, FusedPartitions, Fusion
from dryas.operators.shuffle.shares import SplitShares
from dryas.operators.step import Operator, Step
from dryas.reflection.copies import copied

Steps: TypeAlias = tuple[tuple[Step[Any, Any], int], ...]  # each with its number of further edges


def fused(steps: Steps, sink: Operator) -> Steps:
    made: list[tuple[Step[Any, Any], int]] = []
    run: list[Any] = []
    for operator, sides in (*steps, (sink, 0)):
        if type(operator) in KINDS:
            run.append(operator)
            continue
        if grouping := _grouping_of(operator):
            cls = FusedPartitions if grouping.keeps_order else FusedGroups
            run = [cls(run, grouping, operator.functions)]
        elif len(run) > 1:
            run = [Fusion(run)]
        made += [*((each, 0) for each in run), (operator, sides)]  # type: ignore[list-item]
        run = []
    return tuple(made[:-1])


def told_of_readers(steps: Steps, sink: Operator) -> Steps:
    """A step whose results go on to array operations need not pay to make objects of them."""
    told, readers = [], [*(step for step, _ in steps), sink][1:]
    for (step, sides), reader in zip(steps, readers, strict=True):
        if type(step) in KINDS and _works_in_arrays(reader) and not _works_in_arrays(step):
            step = copied(step, functions=(copied(step.functions[0], feeds_arrays=True),))
        told.append((step, sides))
    return tuple(told)


def _works_in_arrays(operator: Operator) -> bool:
    return any(isinstance(e, RecordFunction) and e.in_arrays for e in operator.functions[:1])


def folds_whole_partitions(steps: Steps, sink: Operator) -> bool:
    """Whether all of the stage is one `FusedPartitions`, which can take several at a time."""
    grouping = _grouping_of(sink)
    return bool(grouping and grouping.keeps_order) and all(type(e) in KINDS for e, _ in steps)


def _grouping_of(operator: Operator) -> Grouping | None:
    return operator.grouping if isinstance(operator, SplitShares) else None
