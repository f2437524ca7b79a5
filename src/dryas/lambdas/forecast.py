"""What the compiler would make of a function, for `explain`. Nothing runs."""

from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.kinds import Column, Lists, Mixed, Objects, Specimens
from dryas.columns.records import Records, Shape
from dryas.compiler.ir import reason_for
from dryas.lambdas.reads import reads

is_explaining = ContextVar("dryas explain", default=False)


class Forecast(NamedTuple):
    obstacle: str | None
    rare_obstacles: tuple[str, ...] = ()  # that only some records meet
    example: Column = Objects([])  # of the results


class _NoOutput:
    opaque: dict[int, Column] = {}  # noqa: RUF012

    def numbers(self, stream: int, dtype: str, count: int) -> Any:
        return np.zeros(0, dtype)

    def written(self, stream: int, dtype: str) -> Any:
        return np.zeros(0, dtype)


def forecast(function: Any, driver: str, example: Column) -> Forecast:
    from dryas.compiler import drivers
    from dryas.compiler.inputs import Input
    from dryas.compiler.passes import lower
    from dryas.compiler.survey import survey

    try:
        if not _is_typed(example):
            return Forecast(None, tuple(map(str, survey(function))))
        records = Objects(example.specimens) if isinstance(example, Specimens) else example
        lowered = lower(function, getattr(drivers, driver), [Input().add(records, reads(function))])
    except Exception as error:
        return Forecast(reason_for(error))
    results = lowered.results.column(_NoOutput(), 0)
    return Forecast(None, tuple(map(str, lowered.obstacles)), results)


def _is_typed(example: Column) -> bool:
    match example:
        case Records() if type(example.shape) is Shape:
            return all(_is_typed(e) and not isinstance(e, Specimens) for e in example.stored)
        case Lists():
            return _is_typed(example.items) and not isinstance(example.items, Specimens)
        case Mixed():
            return all(map(_is_typed, example.parts))
        case Specimens():
            return bool(example.specimens)
        case Objects():  # a group is as it is, but another object's fields may be of any type
            return any(each.__module__.startswith("dryas.") for each in example.types)
    return True
