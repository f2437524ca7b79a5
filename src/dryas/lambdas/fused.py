"""The machine code of several functions of a stage, which are compiled as one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dryas.columns.paths import AS_A_TEST, NOTHING, WHOLE, Paths
from dryas.lambdas.native import Loaded, Native
from dryas.lambdas.reads import reads
from dryas.lambdas.tempo import family_of
from dryas.system.workload import workload

if TYPE_CHECKING:
    from dryas.compiler.program import Outcome

Function = Callable[..., Any]

FUSED = ("sum", "mean", "min", "max", "first", "reduce")  # the folds of a group that a loop can do
_CUSTOM = ("reduce", "aggregate")


class Link(NamedTuple):
    kind: Literal["mapped", "filtered", "flattened"]  # as in `compiler.fusion`
    function: Function
    is_in_arrays: bool = False  # an expression, which may be worked out ahead of its turn


class FusedFold(NamedTuple):
    """For "reduce", `first` adds two records; for "aggregate", they are `zero` and `add`."""

    name: str
    first: Function | None = None  # of the others, what is folded
    second: Function | None = None  # and the `key=` of that


class Grouping(NamedTuple):
    key: Function
    folds: Sequence[FusedFold]

    @property
    def keeps_order(self) -> bool:
        """Whether a partition must be folded in one go, since its bits depend on the shape."""
        return any(each.name in _CUSTOM for each in self.folds)


class FusedCode(Native):
    """It says nothing of what stops it: each function will tell that, when it runs by itself."""

    def __init__(self, links: Sequence[Link], grouping: Grouping | None, *, is_eager: bool) -> None:
        self._links, self._grouping = links, grouping
        kinds = {each.kind for each in links}
        self.only_filters = kinds == {"filtered"}
        parts = [
            *(each[:2] for each in links),
            *([("key", grouping.key), *grouping.folds] if grouping else []),
        ]
        family = tuple((kind, *map(family_of, functions)) for kind, *functions in parts)
        driver = "flat_map_rows" if "flattened" in kinds else "map_rows"
        super().__init__(None, "", "grouped_rows" if grouping else driver, is_eager, family)

    def outcomes(self, loaded: Loaded, count: int) -> Iterator[tuple[int, Outcome]]:
        """Each with the row at which it starts."""
        task, start = workload.get(), 0
        while start < count:
            yield start, (outcome := loaded.code.run(loaded.passed, start, count, *task.limits))
            start = outcome.stop

    def _note(self, reason: str, records: int) -> None:
        pass

    @cached_property
    def _function(self) -> Any:
        from dryas.compiler import fusion

        is_flat = any(each.kind == "flattened" for each in self._links)
        links: Function = fusion.given_frozen if is_flat else fusion.given
        test, later = None, self._links
        if self._grouping and later and later[0].kind == "filtered" and later[0].is_in_arrays:
            test, later = later[0].function, later[1:]
        for kind, function, _ in reversed(later):
            links = partial(getattr(fusion, kind), function, links)
        if self._grouping:
            parts = [_parts_of(each) for each in self._grouping.folds]
            return (
                test,
                links,
                self._grouping.key,
                *(tuple(e[at] for e in parts) for at in range(3)),
            )
        if self.only_filters:
            return partial(fusion.passes, links)
        return partial(fusion.any_number if is_flat else fusion.at_most_one, links)

    @cached_property
    def _wanted(self) -> Paths:
        wanted = NOTHING if self.only_filters else WHOLE
        if self._grouping:
            key, folds = self._grouping
            wanted = reads(key).union(*map(_read_by, folds))
        for kind, function, _ in reversed(self._links):
            is_a_test = kind == "filtered"
            wanted = wanted | reads(function, AS_A_TEST) if is_a_test else reads(function)
        return wanted


def _read_by(fold: FusedFold) -> Paths:
    return reads(fold.first) if fold.first and fold.name not in _CUSTOM else WHOLE


def _parts_of(fold: FusedFold) -> tuple[Any, Any, Any]:
    from dryas.compiler.library import folds

    itself, (name, first, second) = folds.itself, fold
    if name in ("sum", "mean"):
        return first or itself, folds.sum_of, folds.plus
    if name in ("min", "max"):
        measure = partial(folds.ranked, first or itself, second or itself)
        return measure, itself, folds.least if name == "min" else folds.greatest
    if name == "aggregate":
        return itself, partial(folds.begun, first, second), second
    return itself, itself, first or folds.earlier
