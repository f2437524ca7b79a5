"""`iterate`: a loop whose every round costs the same."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from dryas.errors import InputError
from dryas.formats.files import Path
from dryas.lambdas.capture import describe
from dryas.plan.nodes import Node
from dryas.query.loops import looping
from dryas.query.query import Query
from dryas.runtime.events import LoopEnded, LoopStarted, RoundFinished
from dryas.sessions.choice import current_session

S = TypeVar("S")


@dataclasses.dataclass(frozen=True)
class Loop(Generic[S]):
    """How a loop ended. `converged` says that `until` stopped it, and not the round limit."""

    state: S
    rounds: int
    converged: bool
    resumed_at: int = dataclasses.field(default=0, compare=False)  # rounds that a checkpoint had


def iterate(
    step: Callable[[S], S],
    initial: S,
    *,
    until: Callable[[S, S], bool] | None = None,
    max_rounds: int | None = None,
    checkpoint: Path | None = None,
    checkpoint_key: Any = None,
) -> Loop[S]:
    """Apply `step` to the state until `until(old, new)` holds, or `max_rounds` times.

    Queries built before the loop and used in it are computed once, and stay resident until it ends.
    Queries in the state are computed each round, and released when they are replaced.

    With a `checkpoint` folder the state is saved now and then, and the same call continues from
    there. It is refused if the functions, what they capture, the input, `initial` or the process's
    settings have changed; or, if you give a `checkpoint_key` to stand for all those, if that has.

    >>> numbers = dryas.range(1, 4)
    >>> dryas.iterate(lambda total: total + numbers.sum(), 0, max_rounds=5).state
    30
    """
    if until is None and max_rounds is None:
        raise InputError(f"iterate({describe(step)}) would never end; give until= or max_rounds=")
    if max_rounds is not None and max_rounds < 0:
        raise InputError(f"max_rounds must be 0 or more, not {max_rounds}")
    emit = current_session().emit
    saves = latest = None
    if checkpoint is not None:
        from dryas.checkpoint.identity import loop_checkpoint
        from dryas.checkpoint.loops import Saves

        saves = Saves(*loop_checkpoint(checkpoint, initial, step, until, checkpoint_key), _node_of)
        latest = saves.latest(max_rounds, Query)
    state, rounds, converged = latest or (initial, 0, False)
    state, resumed_at = _each_query(state, Query._computed), rounds
    emit(LoopStarted(max_rounds))
    try:
        with looping():
            while not converged and (max_rounds is None or rounds < max_rounds):
                new = _each_query(step(state), Query._computed)
                converged = until is not None and bool(until(state, new))
                state, rounds = new, rounds + 1
                emit(RoundFinished(rounds, state))
                if saves is not None:
                    saves.offer(state, rounds, converged, is_last=converged or rounds == max_rounds)
    finally:
        emit(LoopEnded())
    if saves is not None:
        named = saves.namer(rounds)
        state = _each_query(state, lambda query: Query(named(query._node)).cache())
    return Loop(state, rounds, converged, resumed_at)


def _node_of(value: Any) -> Node | None:
    return value._node if isinstance(value, Query) else None


def _each_query(state: Any, change: Callable[[Query[Any]], Query[Any]]) -> Any:
    """The state with each query in it changed; the same object if it holds none."""
    if isinstance(state, Query):
        return change(state)
    if isinstance(state, tuple):
        changes = _changes(change, dict(enumerate(state)))
        items = (changes.get(position, item) for position, item in enumerate(state))
        return tuple.__new__(type(state), items) if changes else state
    if isinstance(state, list | dict):
        changes = _changes(change, state if isinstance(state, dict) else dict(enumerate(state)))
        assign: Any = type(state).__setitem__
    elif dataclasses.is_dataclass(state) and not isinstance(state, type):
        changes = _changes(
            change, {f.name: getattr(state, f.name) for f in dataclasses.fields(state)}
        )
        assign = object.__setattr__  # it may be frozen
    else:
        return state
    result = copy.copy(state) if changes else state
    for key, value in changes.items():
        assign(result, key, value)
    return result


def _changes(change: Any, members: dict[Any, Any]) -> dict[Any, Any]:
    return {
        key: changed
        for key, member in members.items()
        if not isinstance(member, int | float | str)
        and (changed := _each_query(member, change)) is not member
    }
