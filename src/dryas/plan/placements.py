"""Writes down how saved records are partitioned, so that their reader need not move them."""

from collections.abc import Mapping
from typing import Any

from dryas.lambdas import expressions
from dryas.plan.nodes import Placement


def as_json(placement: Placement) -> dict[str, Any] | None:
    keys = [key for key in map(expressions.as_json, placement.keys) if key is not None]
    return {"scheme": placement.scheme, "keys": sorted(keys, key=str)} if keys else None


def of_json(partitioning: dict[str, Any] | None, classes: Mapping[str, type]) -> Placement:
    if partitioning is None:
        return Placement()
    keys = (expressions.of_json(key, classes) for key in partitioning["keys"])
    return Placement(frozenset(keys), partitioning["scheme"])
