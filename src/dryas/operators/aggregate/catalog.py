"""What computes each request: for all the values at hand, or from partial results."""

from collections.abc import Iterator
from typing import Any, Protocol

from dryas.columns.batches import Batch
from dryas.operators.aggregate import folds, partial_folds
from dryas.operators.aggregate.distinct_counts import DistinctCount
from dryas.operators.aggregate.foldable import Request
from dryas.operators.aggregate.partial_folds import PartialFold
from dryas.operators.aggregate.quantiles import Quantiles
from dryas.operators.aggregate.skipping import SkippingNone
from dryas.operators.aggregate.top import PartialTop
from dryas.operators.aggregate.variance import Variance
from dryas.reflection.copies import copied

# With these, the size of a group's partial result grows with its values.
GATHERING = ("median", "quantile", "count_distinct")


class Statistic(PartialFold, Protocol):
    """A value may be a `Failed`, which is raised in its turn."""

    def of_values(self, values: list[Any]) -> Any: ...

    def of_batches(self, batches: Iterator[Batch]) -> Any:
        """They may be more than fit in memory."""


def statistic_of(request: Request) -> Statistic | None:
    match request.name:
        case "median" | "quantile":
            return Quantiles(request.name, request.option, request.skip_none)
        case "var" | "std":
            return Variance(request.name, request.option, request.skip_none)
        case "count_distinct":
            return DistinctCount()
    return None


def fold_of(request: Request) -> folds.Fold[Any]:
    """Of a request that is no statistic. Its caller leaves out what is to be skipped."""
    fold: folds.Fold[Any]
    match request.name:
        case "sum":
            return folds.Sum()
        case "mean":
            fold = folds.Mean()
        case "min" | "max":
            fold = folds.Extreme(request.name, request.key)
        case "reduce":
            return folds.Reduce(request.f)
        case _:
            return folds.Aggregate(request.option)
    return copied(fold, skips_none=True) if request.skip_none else fold


def partial_fold_of(request: Request) -> PartialFold:
    """Of any but "reduce", whose function is compiled."""
    name = request.name
    fold = PartialTop(request.option) if name == "top" else statistic_of(request)
    partial = fold or partial_folds.PARTIAL_FOLDS[name]
    if not request.skip_none:
        return partial
    of_nothing: dict[str, Any] = {"sum": int, "count_distinct": int, "top": list}
    return SkippingNone(partial, of_nothing.get(name, type(None)))
