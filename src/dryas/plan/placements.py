"""Writes down how saved records are partitioned, so that their reader need not move them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dryas.columns.batches import Batch
from dryas.lambdas import expressions
from dryas.plan.chain import Chain
from dryas.plan.nodes import Compound, Node, Placement, Source
from dryas.plan.planner import Planner


def as_json(placement: Placement) -> dict[str, Any] | None:
    keys = [key for key in map(expressions.as_json, placement.keys) if key is not None]
    return {"scheme": placement.scheme, "keys": sorted(keys, key=str)} if keys else None


@dataclass(frozen=True)
class Placed:
    """As `as_json` wrote down."""

    partitioning: dict[str, Any]
    classes: Mapping[str, type]
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        keys = (expressions.of_json(key, self.classes) for key in self.partitioning["keys"])
        return chain.placed(*keys, scheme=self.partitioning["scheme"])


def placed(source: Source, partitioning: Any, classes: Mapping[str, type]) -> Node:
    if partitioning is None:
        return source
    return Compound((source,), source.partitions, Placed(partitioning, classes), False)
