"""Saves a loop's state now and then, and finds the latest that can be continued from."""

import itertools
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dryas.checkpoint.folder import Checkpoint
from dryas.checkpoint.inputs import SavedAs
from dryas.checkpoint.parts import has_every_part, known_as, saved_whole, saving_parts
from dryas.errors import InputError, StoreError, warn
from dryas.operators.aggregate.folds import Count
from dryas.plan.execute import Executor
from dryas.plan.nodes import Node
from dryas.sessions.choice import current_session
from dryas.store.folders import reason
from dryas.system.sizeof import weigh

_SHARE = 0.02  # of the run's time, for saving
_ALLOWANCE = 0.02  # seconds besides, so that a small state is saved from the first round
_LONGEST_GAP = 60  # seconds, if saving is cheap enough
_BYTES_A_SECOND = 200e6  # to expect of the first save


class Saves:
    def __init__(
        self,
        checkpoint: Checkpoint,
        check_round: Callable[[], None],
        node_of: Callable[[Any], Node | None],
    ) -> None:
        """`node_of` knows a query in the state, whose partitions are saved apart."""
        self._checkpoint, self._check_round, self._node_of = checkpoint, check_round, node_of
        self._started = self._last = time.monotonic()
        self._spent = 0.0
        self._cost: float | None = None  # of the last save, in seconds
        self._kept: list[int] = []  # the rounds that are known to be whole
        self._resumed = 0

    def latest(
        self, max_rounds: int | None, query_of: Callable[[Node], Any]
    ) -> tuple[Any, int, bool] | None:
        """(state, rounds, converged)."""
        saved = self._saved_rounds()
        for rounds in [each for each in saved if max_rounds is None or each <= max_rounds][::-1]:
            own = self._checkpoint / _folder(rounds)
            try:
                content = own.load("state", partial(_saved_query, own, query_of))
            except OSError as error:
                if not isinstance(error, FileNotFoundError):  # a save that was cut short
                    warn(f"{reason(error)}, so the loop goes on from an earlier round")
                continue
            self._kept, self._resumed = [rounds], rounds
            return content["state"], rounds, content["converged"]
        if saved and max_rounds is not None and saved[0] > max_rounds:
            raise InputError(
                f"the checkpoint in {self._checkpoint.folder} is at round {saved[-1]}, past the "
                f"limit of {max_rounds}; raise that, or use another folder"
            )
        return None

    def offer(self, state: Any, rounds: int, converged: bool, *, is_last: bool) -> None:
        self._check_round()
        now = time.monotonic()
        elapsed = now - self._started
        if not is_last:
            if now - self._last < min(elapsed / 4, _LONGEST_GAP):
                return
            cost = weigh(state) / _BYTES_A_SECOND if self._cost is None else self._cost
            if self._spent + cost > _SHARE * elapsed + _ALLOWANCE:
                return
        try:
            self._save(state, rounds, converged)
        except (OSError, StoreError) as error:
            why = reason(error) if isinstance(error, OSError) else "it is full, or not shared"
            warn(f"cannot save in {self._checkpoint.folder} ({why}); the loop goes on")
        self._last = time.monotonic()
        self._cost = self._last - now
        self._spent += self._cost

    def namer(self, rounds: int) -> Callable[[Node], Node]:
        """For each query of the final state in turn."""
        positions, checkpoint = itertools.count(), self._checkpoint

        def named(node: Node) -> Node:
            position = next(positions)
            formerly = (checkpoint.former_digests, rounds), position
            return known_as(node, SavedAs((checkpoint.place, rounds, position), formerly))

        return named

    def _save(self, state: Any, rounds: int, converged: bool) -> None:
        own, names = self._checkpoint / _folder(rounds), map("query-{}".format, itertools.count())

        def save_query(value: Any) -> str | None:
            if (node := self._node_of(value)) is None:
                return None
            place = own / (name := next(names))
            Executor(current_session()).fold(saving_parts(node, place), Count())
            if not has_every_part(place):
                raise OSError("a partition did not arrive")
            return name

        try:
            own.save("state", {"state": state, "converged": converged}, save_query)
            self._kept = [*self._kept[-1:], rounds]
        finally:
            # The round that this run began from stays: lost partitions are rebuilt from it.
            with suppress(OSError):
                for each in set(self._saved_rounds()) - {*self._kept, self._resumed}:
                    if each <= rounds:
                        self._checkpoint.folder.remove(_folder(each))

    def _saved_rounds(self) -> list[int]:
        names = self._checkpoint.folder.listing()
        return [int(name[6:]) for name in names if re.fullmatch(r"round-\d{8}", name)]


def _folder(rounds: int) -> str:
    return f"round-{rounds:08}"


def _saved_query(checkpoint: Checkpoint, query_of: Callable[[Node], Any], name: str) -> Any:
    place = checkpoint / name
    if (node := saved_whole(place)) is None:
        raise OSError(f"{place.folder} is damaged")
    return query_of(node)
