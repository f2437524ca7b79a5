"""A quick copy of one of dryas's own objects, of which each round of a loop makes several."""

from typing import Any, TypeVar

T = TypeVar("T")


def copied(original: T, **changes: Any) -> T:
    """Unlike `copy.copy` and `dataclasses.replace`, it calls no hook and checks nothing."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **changes)
    return copy
