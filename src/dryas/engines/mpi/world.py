"""The driver's view of the ranks. There is one for the process, however many engines it opens."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dryas.engines.mpi.messages import (
    Cancel,
    Compute,
    Fetch,
    Move,
    Moved,
    Order,
    Reply,
    Route,
    Task,
)
from dryas.engines.mpi.rank import Rank
from dryas.engines.mpi.transfer import Transfer
from dryas.runtime.program import Program, current_program
from dryas.runtime.shipping import Packed

_STOP_SECONDS = 5  # for an unwanted task to end, before the job is aborted
_MOST_FORGOTTEN = 1024  # holdings, of which the ranks have not heard


class World:
    def __init__(self, own: Rank, cores: list[int], memory: int) -> None:
        self.own = own
        self.size = own.ranks
        self.cores = cores  # by rank
        self.memory = memory  # for each rank, unless an engine has a limit of its own
        self.serial = -1  # of the latest order
        self.holdings = itertools.count()
        self._lock = threading.RLock()
        self._is_settled = True
        self._cancelled_before = -1
        self._unanswered = 0  # tasks
        self._function: Packed | None = None  # that the ranks have
        self._program: Program | None = None
        self._forgotten: list[int] = []

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """One thread at a time has the ranks. If it leaves early, what they do is cancelled."""
        with self._lock:
            if not self._is_settled or len(self._forgotten) > _MOST_FORGOTTEN:
                self.settle()
            self._is_settled = False  # in case a second Ctrl-C cuts `settle` short
            try:
                yield
            except BaseException:
                self.settle()
                raise
            self._is_settled = True

    def begin(self, stage: Compute, function: Packed, memory: int, tasks: int = 0) -> None:
        """`tasks` is how many other ranks will find partitions of their own in the order."""
        program = current_program()
        order = stage._replace(
            function=None if function is self._function else function,
            program=None if program is self._program else program,
        )
        self._announce(order, memory)
        self._function, self._program = function, program
        self._unanswered += tasks

    def assign(self, rank: int, task: Task) -> None:
        self.own.post.send(rank, task)
        self._unanswered += 1

    def move(self, move: Move, memory: int, routes: dict[int, Route] | None = None) -> int:
        """Returns, once all has arrived, the bytes that were spilled. A `Copy` needs `routes`."""
        transfer, post = Transfer(self.own, self._announce(move, memory)), self.own.post
        others = self.size - 1
        if routes is not None:
            transfer.follow(routes.pop(0, Route(self.serial, {}, 0)))
            for rank, route in routes.items():
                post.send(rank, route._replace(serial=self.serial))
            others = len(routes)
        reports: dict[int, Moved] = {}  # by rank

        def note(rank: int, report: Moved) -> None:
            if report.failure is not None:
                raise report.failure.open()
            reports[rank] = report

        def take_a_turn() -> bool:
            match letter := self.mail():
                case rank, Moved() as report:
                    note(rank, report)
                case _, piece:
                    transfer.take(piece)
            has_sent = transfer.send_next()
            if own := None if 0 in reports else transfer.report():
                note(0, own)
            return bool(letter or has_sent or own)

        while len(reports) <= others:
            post.wait_for(take_a_turn)
        return sum(report.spilled for report in reports.values())

    def fetch(self, holding: int, wanted: dict[int, list[int]]) -> dict[int, Packed]:
        """Take away these partitions of other ranks."""
        for rank, partitions in wanted.items():
            self.own.post.send(rank, Fetch(self.serial, holding, partitions))
        pieces = [self.own.post.wait_for(self.mail)[1] for _ in wanted]
        return {partition: value for piece in pieces for _, partition, value in piece.parts}

    def mail(self) -> tuple[int, Any] | None:
        """The next (sender, message) that is still wanted, if one has come."""
        while letter := self.own.post.poll():
            self._unanswered -= isinstance(letter[1], Reply)
            if letter[1].serial >= self._cancelled_before:
                return letter
        return None

    def forget(self, holding: int) -> None:
        """A finalizer calls this at any moment, so the ranks hear of it with the next order."""
        self.own.shelf.forget(holding)
        self._forgotten.append(holding)

    def settle(self) -> None:
        """End unwanted tasks, and free what has been forgotten, without waiting for either."""
        with self._lock:
            self._function = None
            self._cancelled_before = self._announce(Cancel(is_final=False)).serial
            self._is_settled = True
            self.own.shelf.tidy()

    def stop(self) -> None:
        self._announce(Cancel(is_final=True))
        deadline, post = time.monotonic() + _STOP_SECONDS, self.own.post
        post.wait_for(
            lambda: not self.mail() and (self._unanswered <= 0 or time.monotonic() > deadline)
        )
        self.own.shelf.clear()
        if self._unanswered > 0:
            post.abort()
        post.close()

    def _announce(self, action: Compute | Move | Cancel, memory: int = 0) -> Order:
        self.serial += 1
        order = Order(self.serial, action, memory, self._forgotten.copy())
        self.own.pass_on(order)
        del self._forgotten[: len(order.forget)]
        return order
