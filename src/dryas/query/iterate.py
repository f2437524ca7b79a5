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
    """How a call of `iterate` ended.

    Attributes:
        state: The last state.
        rounds: How many times the step has been applied.
        converged: True if `until` stopped the loop, and false if the round limit did.
        resumed_at: How many of those rounds came from a checkpoint.
    """

    state: S
    rounds: int
    converged: bool
    resumed_at: int = dataclasses.field(default=0, compare=False)


def iterate(
    step: Callable[[S], S],
    initial: S,
    *,
    until: Callable[[S, S], bool] | None = None,
    max_rounds: int | None = None,
    checkpoint: Path | None = None,
    checkpoint_key: Any = None,
) -> Loop[S]:
    """Apply `step` to a state again and again, and return a `Loop` with the last state.

    A query that is built before the loop and used in it is computed once, and stays with the
    workers until the loop ends. A query in the state is computed in each round, and is released
    when it is replaced.

    Args:
        step: Takes the state, and returns the next one.
        initial: The first state: a value, a query, or a tuple, list, dict or dataclass of those.
        until: The loop ends once `until(old, new)` is true.
        max_rounds: The loop ends after this many rounds. Give this, `until`, or both.
        checkpoint: A folder in which to save the state now and then. The same call continues from
            there. It is refused if the functions, what they capture, the input, `initial` or the
            process's settings have changed.
        checkpoint_key: A value to compare in place of all those, when the loop continues.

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
