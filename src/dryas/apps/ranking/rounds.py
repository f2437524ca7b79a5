"""The power method as a loop over one query, in which each shard pulls its nodes' inflow."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import dryas
from dryas.apps.options import checksum
from dryas.apps.ranking import bands
from dryas.apps.ranking.graph import Graph, Shard
from dryas.apps.ranking.numbering import map_without_gil
from dryas.apps.ranking.step import Seeds, Step
from dryas.apps.ranking.tallies import is_large
from dryas.columns.large import frozen
from dryas.errors import InputError
from dryas.kernels.graphs import Doubles, pull


class State(NamedTuple):
    """A checkpoint holds it under this name."""

    ranks: Doubles  # which each round overwrites
    shares: Doubles  # what a node passes along an edge of weight 1
    stranded: float  # the rank of the sinks
    change: float  # the length of the last step, over that of the ranks


class SpreadState(NamedTuple):
    """Of a large graph. A checkpoint holds it under this name."""

    ranks: dryas.Query[bands.Ranks]
    stranded: float
    change: float


def power_method(
    graph: Graph, damping: float, seeds: Seeds | None, tol: float, max_rounds: int, checkpoint: Any
) -> tuple[Doubles, dryas.Loop[Any]]:
    """The ranks, and how the loop ended. It stops early once the change is below `tol`."""
    count, is_sink = len(graph.outflow), graph.outflow == 0
    with np.errstate(over="ignore"):
        portions = np.divide(1, graph.outflow, out=np.zeros(count), where=~is_sink)
    if np.isinf(portions).any() or np.isinf(graph.outflow).any():
        raise InputError("some weights are too near 0 or infinity to add up; rescale them")

    def step_from(state: State | SpreadState) -> Step:
        jumping = 1 - damping + damping * state.stranded
        return Step(damping, jumping if seeds else jumping / count, seeds)

    def whole_round(state: State) -> State:
        inflows = graph.shards.map_partitions(partial(_pull, state.shares), releases_gil=True)
        step = step_from(state)
        shares, totals = np.empty(count), np.zeros(3)
        for first, inflow in inflows:  # so one is settled while the next are pulled
            own = slice(first, first + len(inflow))
            totals += step.settle(first, inflow, portions[own], state.ranks[own], shares[own])
        return State(state.ranks, shares, *_stranded_and_change(totals))

    def spread_round(banded: bands.Bands, state: State | SpreadState) -> SpreadState:
        old = banded.spread(state.ranks, state.shares) if isinstance(state, State) else state.ranks
        new = banded.advanced(old, step_from(state))
        return SpreadState(new, *_stranded_and_change(sum(bands.totals_of(new), np.zeros(3))))

    start = State(np.full(count, 1 / count), portions / count, is_sink.sum() / count, math.inf)
    if seeds:  # so that a node which they cannot reach has no rank at all
        chances = seeds.chances_of(0, count)
        start = State(chances, chances * portions, chances[is_sink].sum(), math.inf)
    key = None
    if checkpoint is not None:
        sums = map_without_gil(graph.shards, lambda s: checksum(s.sources, s.targets, s.weights))
        key = {"the graph": (sums.collect(), checksum(graph.numbers)), "damping": damping}
        key["tol, or whether iterations are given,"] = float(tol)
        key |= {"the seeds": checksum(*seeds)} if seeds else {}
    one_round: Any = whole_round
    if is_large(count):
        one_round = partial(spread_round, bands.Bands(graph.shards, portions))
    loop: dryas.Loop[Any] = dryas.iterate(
        one_round,
        start,
        until=lambda _, new: new.change < tol,
        max_rounds=max_rounds,
        checkpoint=checkpoint,
        checkpoint_key=key,
    )
    ranks = loop.state.ranks
    return (ranks if isinstance(loop.state, State) else bands.gathered(ranks)), loop


def _stranded_and_change(totals: Doubles) -> tuple[float, float]:
    stranded, step, norm = totals.tolist()
    return stranded, math.sqrt(step / norm)


def _pull(shares: Doubles, shards: Iterable[Shard]) -> list[tuple[int, Doubles]]:
    return [
        (first, pull(nodes, frozen(sources), frozen(targets), frozen(weights), frozen(shares)))
        for first, nodes, sources, targets, weights in shards
    ]
