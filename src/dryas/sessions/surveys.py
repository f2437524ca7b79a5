"""Runs a survey of `formats.surveys` as a job."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from dryas.errors import task_warnings, warn
from dryas.formats.surveys import Found, Item
from dryas.lambdas.forecast import is_explaining
from dryas.runtime.job import Given, Job, Narrow, Output, Stage
from dryas.sessions.scopes import find_session


def in_tasks(
    name: str,
    look: Callable[[Item], Found],
    items: Sequence[Item],
    in_python: bool = False,
    *,
    at_a_time: int = 1,
) -> Iterator[Found]:
    """A partition has `at_a_time` items. Where a task's look fails, the driver looks again.

    So errors and warnings come in the items' order, and a worker need not reach every file.
    """
    if not items or is_explaining.get():  # which runs no job
        yield from map(look, items)
        return
    parts = [items[start : start + at_a_time] for start in range(0, len(items), at_a_time)]
    edge = Narrow(Given(parts))
    job = Job(Stage(name, len(parts), partial(_look_at, look), (edge,), releases_gil=not in_python))
    outcomes = list(chain.from_iterable(find_session().stream(job, quiet=True)))
    for item, outcome in zip(items, outcomes, strict=True):
        found, warnings = outcome or (look(item), ())
        for message in warnings:
            warn(message)
        yield found


def _look_at(look: Callable[[Any], Any], _: int, inputs: Sequence[Sequence[Any]]) -> Output:
    return Output([_outcome(look, item) for item in inputs[0][0]], 0, 0)


def _outcome(look: Callable[[Item], Found], item: Item) -> tuple[Found, list[str]] | None:
    token = task_warnings.set(warnings := list[str]())
    try:
        return look(item), warnings
    except Exception:
        return None
    finally:
        task_warnings.reset(token)
