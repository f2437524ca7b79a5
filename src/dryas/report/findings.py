"""The few things about a run that are worth a user's attention, the costliest first."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from dryas.report.run import Lambda, LoggedStage, LoggedTask, Run, busy_seconds
from dryas.report.units import counted, duration, size
from dryas.system.workload import UNTRIED

_MOST = 5
_WORTH_SAYING = 0.1  # of the run's time
_LEAST_SECONDS = 0.2
_OUTLIER = 4  # times the usual
_SLOW_RECORD = 0.001  # seconds, which no operator takes by itself
_MUCH = 0.25  # of a stage's time


class Finding(NamedTuple):
    seconds: float  # that it cost, roughly
    title: str
    text: str
    code: str = ""


def findings(run: Run) -> list[Finding]:
    found = list(_of_the_run(run))
    for stage in run.stages.values():
        if stage.tasks:
            found += [_where_its_time_went(run, stage), *_fallbacks(stage), *_outlier(stage)]
    least = max(_WORTH_SAYING * run.seconds, _LEAST_SECONDS)
    return sorted((each for each in found if each.seconds >= least), reverse=True)[:_MOST]


def _of_the_run(run: Run) -> Iterator[Finding]:
    if lost := [each for each in run.repeats if each.cause == "lost"]:
        yield Finding(
            float("inf"),
            "Workers died",
            f"Work was repeated {counted(len(lost), 'time')}, first in stage {lost[0].stage + 1}. "
            "Look for a crash in native code, or a lack of memory.",
        )
    if spilled := sum(nbytes for _, nbytes in run.spills):
        text = f"{size(spilled)} did not fit the memory limit. With more memory, raise memory=."
        yield Finding(spilled / 200e6, "Data went to disk", text)
    if (idle := run.seconds - busy_seconds(run.tasks)) > _MUCH * run.seconds:
        outside = min(idle, run.seconds - sum(end - start for start, end in run.jobs))
        causes = {
            "no query was running: the engine was starting, or the program was at work in one "
            "process": outside,
            "a query was running but none of its tasks: workers were starting, or the driver was "
            "sending out data, taking in results or writing a single file": idle - outside,
        }
        cause = max(causes, key=causes.__getitem__)
        yield Finding(
            idle,
            "The workers had little to do",
            f"They were all idle for {duration(idle)}, which more workers would not shorten. For "
            f"{duration(causes[cause])} of that, {cause}.",
        )


def _where_its_time_went(run: Run, stage: LoggedStage) -> Finding:
    lasted, seconds = busy_seconds(stage.tasks), max(stage.seconds, 1e-9)
    sentences = [
        f"Stage {stage.number + 1} ({stage.name}) ran for {duration(lasted)}, "
        f"{lasted / run.seconds:.0%} of the run. It received "
        f"{counted(stage.total('records'), 'record')} in "
        f"{counted(stage.total('partitions'), 'partition')}."
    ]
    compiling = stage.total("compiling") / seconds
    reading = min(stage.total("reading") / seconds, 1 - compiling)  # a reader may compile too
    if compiling > _MUCH:
        sentences.append(f"Compiling took {compiling:.0%} of that time, whatever the data's size.")
    if reading > _MUCH:
        sentences.append(f"Reading its input took {reading:.0%} of that time.")
    if run.workers > 1 and stage.widest == 1:
        sentences.append("It had one partition at a time, so only one worker had work.")
    slow, computing = _slowed_by_python(stage)[:2], 1 - compiling - reading
    if not slow or computing < reading or computing * lasted < _LEAST_SECONDS:
        return Finding(
            lasted, f"Stage {stage.number + 1} takes much of the time", " ".join(sentences)
        )
    for each in slow:
        why = "" if each.obstacle == UNTRIED else f" ({each.obstacle})"
        sentences.append(f"{each.label} is not compiled{why}.")
    code = "\n".join(dict.fromkeys(each.source for each in slow))
    return Finding(lasted, "A function runs as Python", " ".join(sentences), code)


def _slowed_by_python(stage: LoggedStage) -> list[Lambda]:
    """A function that was never tried used little CPU, so it is to blame only if it waited."""
    in_python = [each for each in stage.lambdas if each.obstacle]
    are_slow = stage.seconds > _SLOW_RECORD * stage.total("records")
    if are_slow and in_python == stage.lambdas and not stage.releases_gil:
        return sorted(in_python, key=lambda each: each.obstacle == UNTRIED)
    return [each for each in in_python if each.obstacle != UNTRIED]


def _fallbacks(stage: LoggedStage) -> Iterator[Finding]:
    for each in stage.lambdas:
        compiled = each.compiled + each.in_arrays + each.in_a_loop
        if compiled and (fallen := each.fallen.total()) > compiled / 10:
            yield Finding(
                busy_seconds(stage.tasks) * fallen / (fallen + compiled),
                "Records fell back to Python",
                f"{each.label}, in stage {stage.number + 1}, was {each.verdict}.",
                each.source,
            )


def _outlier(stage: LoggedStage) -> Iterator[Finding]:
    partitions = stage.total("partitions")
    worst = max(stage.tasks, key=lambda task: task.slowest_seconds)
    usual = statistics.median((t.ended - t.started) / max(1, t.partitions) for t in stage.tasks)
    usual = min(usual, (stage.seconds - worst.slowest_seconds) / max(1, partitions - 1))
    if partitions <= 1 or worst.slowest_seconds < _OUTLIER * usual:
        return
    others = (stage.total("records") - worst.slowest_records) / (partitions - 1)
    facts = (
        f"Partition {worst.slowest_partition:,} of stage {stage.number + 1} took "
        f"{duration(worst.slowest_seconds)}, where {duration(usual)} is usual."
    )
    if worst.slowest_records > _OUTLIER / 2 * others:
        yield Finding(
            worst.slowest_seconds - usual,
            "A partition is skewed",
            f"{facts} It has {worst.slowest_records:,} records, and the others {others:,.0f} on "
            "average. Look for one very frequent key, or one large file that cannot be split.",
        )
    elif not _was_warming_up(stage, worst):
        yield Finding(
            worst.slowest_seconds - usual,
            "A straggler",
            f"{facts} It is no larger than the others, so its records are slow ones, or "
            f"{worst.worker} was held up.",
        )


def _was_warming_up(stage: LoggedStage, task: LoggedTask) -> bool:
    """A worker's first task loads the libraries and the machine code that a stage needs."""
    is_first = task.started == min(t.started for t in stage.tasks if t.worker == task.worker)
    return is_first and (stage.releases_gil or any(not each.obstacle for each in stage.lambdas))
