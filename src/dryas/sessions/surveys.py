"""Runs a survey of `formats.surveys` as a job, with a partition for each item."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from dryas.errors import task_warnings, warn
from dryas.formats.surveys import Found, Item
from dryas.runtime.events import JobEnded, JobStarted
from dryas.runtime.job import Given, Job, Narrow, Output, Stage
from dryas.runtime.state.portable import with_state
from dryas.sessions.scopes import find_session


def in_tasks(
    name: str, look: Callable[[Item], Found], items: Sequence[Item], in_python: bool = False
) -> Iterator[Found]:
    """Where a task's look fails, the driver looks again.

    So errors and warnings come in the items' order, and a worker need not reach every file.
    """
    if not items:
        return
    edge, session = Narrow(Given(items)), find_session()
    job = Job(Stage(name, len(items), partial(_look, look), (edge,), releases_gil=not in_python))
    session.emit(JobStarted(job, quiet=True))
    try:
        outcomes = list(session.engine.stream(with_state(job)))
    finally:
        session.emit(JobEnded())
    for item, outcome in zip(items, outcomes, strict=True):
        found, warnings = outcome or (look(item), ())
        for message in warnings:
            warn(message)
        yield found


def _look(look: Callable[[Any], Any], _: int, inputs: Sequence[Sequence[Any]]) -> Output:
    token = task_warnings.set(warnings := list[str]())
    try:
        return Output((look(inputs[0][0]), warnings), 0, 0)
    except Exception:
        return Output(None, 0, 0)
    finally:
        task_warnings.reset(token)
