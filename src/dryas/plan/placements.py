"""What is known of how records are partitioned, which spares a later operator from moving them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from dryas.columns.kinds import Column
from dryas.lambdas import expressions

HASH = "hash, version 1"
SMALL_SOURCE = 16 << 20  # bytes


class Placement(NamedTuple):
    """Records that agree on one of these keys are in one partition."""

    keys: frozenset[Hashable] = frozenset()  # as `lambdas.expressions`
    scheme: str = ""  # HASH, or else one that is not known


class Arrangement(NamedTuple):
    """What planning has found of a node's partitions."""

    partitions: int
    example: Column
    placement: Placement
    cuts: str  # a digest of the planner's choices that decide which partition a record is in
    # The bytes of each large source behind them, which is all that is known of their own. As a
    # set, it counts a source once, however often a loop or a fork reads it.
    sizes: frozenset[int] = frozenset()


def large_sizes(sizes: Iterable[int]) -> frozenset[int]:
    return frozenset(each for each in sizes if each >= SMALL_SOURCE)


def as_json(placement: Placement) -> dict[str, Any] | None:
    keys = [key for key in map(expressions.as_json, placement.keys) if key is not None]
    return {"scheme": placement.scheme, "keys": sorted(keys, key=str)} if keys else None


def of_json(partitioning: dict[str, Any] | None, classes: Mapping[str, type]) -> Placement:
    if partitioning is None:
        return Placement()
    keys = (expressions.of_json(key, classes) for key in partitioning["keys"])
    return Placement(frozenset(keys), partitioning["scheme"])
