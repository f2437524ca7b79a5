"""Runs the runners that are waiting as one job, a partition each, on one snapshot."""

import copy
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.dvm.residence import Extent, Residence, Shipment
from dryas.dvm.runner import AbortedError, Commit, Order, Runner
from dryas.errors import DryasError, TaskError
from dryas.plan.execute import Executor
from dryas.plan.nodes import Ticket
from dryas.runtime.job import Given, Narrow, Output, Stage
from dryas.runtime.state.draws import Draws
from dryas.runtime.state.reach import reach_of


class _Delivered(NamedTuple):
    """Where a task finds an extent among its inputs."""

    edge: int
    position: int
    rows: slice


def run_wave(
    executor: Executor,
    orders: Sequence[Order],
    arrays: Mapping[str, NDArray[Any]],
    residence: Residence,
) -> Generator[Commit | None, None, None]:
    """What each runner wants to commit, or None if it aborted."""
    shipment = Shipment()
    reads: dict[Shipment, list[list[int]]] = {}  # an edge each: by runner, the partitions it reads
    edge_of: dict[Shipment, int] = {}

    def delivered(runner: int, piece: Any) -> Any:
        if not isinstance(piece, Extent):
            return piece
        if piece.shipment not in reads:
            edge_of[piece.shipment], reads[piece.shipment] = len(reads), [[] for _ in orders]
        (own := reads[piece.shipment][runner]).append(piece.partition)
        rows = slice(piece.start - piece.origin, piece.stop - piece.origin)
        return _Delivered(edge_of[piece.shipment], len(own) - 1, rows)

    given = []
    for runner, order in enumerate(orders):
        regions = (*order.reads, *order.writes)
        pieces = (residence.pieces(each, arrays[each.name], shipment) for each in regions)
        given.append((order, [[delivered(runner, piece) for piece in own] for own in pieces]))
    if shipment.arrays:
        source = Narrow(Given(shipment.arrays))
        stage = Stage("share arrays", len(shipment.arrays), _keep, (source,), releases_gil=True)
        shipment.handle = executor.keep(Ticket(), stage)
    # Engines place a task by its first edge, so the orders come last.
    edges = [Narrow(each.handle, own) for each, own in reads.items()] + [Narrow(Given(given))]
    name = f"runners({orders[0].label})"
    on_threads = all(order.releases_gil for order in orders)
    yield from executor.run(Stage(name, len(orders), _run, tuple(edges), on_threads))


def _keep(partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
    rows = inputs[0][0]
    return Output(rows, len(rows), rows.nbytes)


def _run(partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
    order, regions = inputs[-1][0]

    def rows_of(pieces: list[Any]) -> Any:
        parts = [inputs[p.edge][p.position][p.rows] if type(p) is _Delivered else p for p in pieces]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    runner = Runner(order, list(map(rows_of, regions)))
    draws = Draws(reach_of([order.function], quick=True), on_threads=order.releases_gil)
    try:
        arguments = copy.deepcopy(order.arguments)  # a retry must find them unchanged
        draws.call(order.function, runner, *arguments)
    except AbortedError:
        return Output(None, 1, 0)
    except Exception as error:
        if not isinstance(error, DryasError):
            error.add_note(f"dryas: in the runner {order.label}, writing {order.writes}")
        raise TaskError(error) from None
    return Output(runner._commit, 1, 0)
