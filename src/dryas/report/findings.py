"""The few things about a run that are worth a user's attention, the costliest first."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from dryas.report.run import LoggedStage, Run
from dryas.report.units import duration, size

_MOST = 5
_WORTH_SAYING = 0.1  # of the run's time
_LEAST_SECONDS = 0.2
_OUTLIER = 4  # times the usual


class Finding(NamedTuple):
    seconds: float  # that it cost, roughly
    title: str
    text: str
    code: str = ""


def findings(run: Run) -> list[Finding]:
    found = [*_of_the_run(run), *(f for s in run.stages.values() for f in _of_a_stage(run, s))]
    least = max(_WORTH_SAYING * run.seconds, _LEAST_SECONDS)
    return sorted((each for each in found if each.seconds >= least), reverse=True)[:_MOST]


def _of_the_run(run: Run) -> Iterator[Finding]:
    if lost := [each for each in run.repeats if each.cause == "lost"]:
        yield Finding(
            float("inf"),
            "Workers died",
            f"Work was repeated {len(lost):,} times, first in stage {lost[0].stage + 1}. Look for "
            "a crash in native code, or a lack of memory.",
        )
    if spilled := sum(nbytes for _, nbytes in run.spills):
        text = f"{size(spilled)} did not fit the memory limit. With more memory, raise memory=."
        yield Finding(spilled / 200e6, "Data went to disk", text)
    outside = run.seconds - sum(end - start for start, end in run.jobs)
    if outside > run.seconds / 2:
        yield Finding(
            outside,
            "The workers had little to do",
            f"For {duration(outside)} no query was running: the engine was starting, or the "
            "program was at work in one process. More workers would not shorten that.",
        )


def _of_a_stage(run: Run, stage: LoggedStage) -> Iterator[Finding]:
    if not stage.tasks:
        return
    partitions, seconds, name = max(1, stage.total("partitions")), stage.seconds, stage.number + 1
    for each in [each for each in stage.lambdas if each.obstacle][:2]:
        share = seconds / max(1e-9, sum(other.seconds for other in run.stages.values()))
        yield Finding(
            seconds / run.workers,
            "A function runs as Python",
            f"{each.label} is not compiled ({each.obstacle}), and its stage, {name}, took "
            f"{share:.0%} of the workers' time.",
            each.source,
        )
    for each in stage.lambdas:
        if each.compiled and (fallen := each.fallen.total()) > each.compiled / 10:
            yield Finding(
                seconds / run.workers * fallen / (fallen + each.compiled),
                "Records fell back to Python",
                f"{each.label}, in stage {name}, was {each.verdict}.",
                each.source,
            )
    worst = max(stage.tasks, key=lambda task: task.slowest_seconds)
    usual = statistics.median((t.ended - t.started) / max(1, t.partitions) for t in stage.tasks)
    usual = min(usual, (seconds - worst.slowest_seconds) / max(1, partitions - 1))
    if partitions == 1 or worst.slowest_seconds < _OUTLIER * usual:
        return
    others = (stage.total("records") - worst.slowest_records) / (partitions - 1)
    facts = (
        f"Partition {worst.slowest_partition:,} of stage {name} took "
        f"{duration(worst.slowest_seconds)}, where {duration(usual)} is usual."
    )
    if worst.slowest_records > _OUTLIER / 2 * others:
        yield Finding(
            worst.slowest_seconds - usual,
            "A partition is skewed",
            f"{facts} It has {worst.slowest_records:,} records, and the others {others:,.0f} on "
            "average. Look for one very frequent key, or one large file that cannot be split.",
        )
    elif worst.started > min(task.ended for task in stage.tasks) or not stage.releases_gil:
        yield Finding(  # but not a first task, which loads libraries and kernels
            worst.slowest_seconds - usual,
            "A straggler",
            f"{facts} It is no larger than the others, so its records are slow ones, or "
            f"{worst.worker} was held up.",
        )
