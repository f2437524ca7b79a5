"""Python's own operation, mapped over the rows that no array operation gets right."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.columns.concat import interleave
from dryas.columns.from_python import lift
from dryas.columns.kinds import Column
from dryas.compiler.ir import NotCompiledError, invoke

Operation: TypeAlias = Callable[..., Column | None]


def by_row(function: Any, arguments: Sequence[Column], keywords: tuple[str, ...] = ()) -> Column:
    try:
        if keywords:
            rows = zip(*arguments, strict=True)
            results = list(map(partial(invoke, function, keywords=keywords), rows))
        else:
            results = list(map(function, *arguments))
    except Exception as error:
        raise NotCompiledError(f"it raises {type(error).__name__}") from None
    # map takes a StopIteration for its own end.
    require(len(results) == len(arguments[0]), "it raises StopIteration")
    return lift(results)


def patched(
    result: Column, doubtful: NDArray[np.bool_], function: Any, arguments: Sequence[Column]
) -> Column:
    """The result, with Python's own in the doubtful rows."""
    if not doubtful.any():
        return result
    sure, rows = np.flatnonzero(~doubtful), np.flatnonzero(doubtful)
    patch = by_row(function, [each.take(rows) for each in arguments])
    return interleave([(sure, result.take(sure)), (rows, patch)])


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NotCompiledError(reason)
