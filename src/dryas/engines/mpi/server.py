"""The life of every rank but the first: obey the driver until its program ends."""

import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from dryas.engines.mpi.messages import Cancel, Compute, Fetch, Order, Piece, Reply, Route, Task
from dryas.engines.mpi.rank import Rank
from dryas.engines.mpi.shelf import packed
from dryas.engines.mpi.transfer import Transfer
from dryas.errors import CaptureError, TaskError
from dryas.runtime.shipping import Packed
from dryas.runtime.task import TaskResult

_WATCH_SECONDS = 0.1
_ABANDONED = TaskResult([], None, 0, 0, 0, 0)


class Server:
    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._order = Order(-1, Cancel(is_final=False), 0, [])
        self._cancelled_before = -1  # a serial number
        self._early: list[Any] = []
        self._function: Callable[[], Any] = _once(None)
        self._transfer: Transfer | None = None
        self._computing = False
        self._stopped = threading.Event()

    def run(self) -> None:
        signal.signal(signal.SIGINT, lambda *_: None)  # the driver hears Ctrl-C too, and decides
        signal.signal(signal.SIGURG, self._interrupt)
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        while not self._stopped.is_set():
            self._rank.post.wait_for(self.take_a_turn)
        watcher.join()

    def take_a_turn(self) -> bool:
        """Whether there was anything to do."""
        if letter := self._rank.post.poll():
            self._take(letter[1])
        if (transfer := self._transfer) is None:
            return bool(letter)
        has_sent = transfer.send_next()
        if report := transfer.report():
            self._rank.post.send(0, report)
            self._transfer = None
        return has_sent or bool(letter)

    def _take(self, message: Order | Task | Route | Piece | Fetch) -> None:
        if isinstance(message, Order):
            self._obey(message)
        elif message.serial > self._order.serial:
            self._early.append(message)
        elif message.serial < self._cancelled_before:
            if isinstance(message, Task):
                self._reply(message, _ABANDONED)
        elif isinstance(message, Task):
            self._rank.post.flush()
            self._reply(message, self._compute(message))
            sys.stdout.flush()
        elif isinstance(message, Fetch):
            own = self._rank.shelf.table(holding := message.holding).own
            parts = [(holding, each, packed(own.pop(each))) for each in message.partitions]
            self._rank.post.send(0, Piece(message.serial, self._rank.number, parts, is_last=True))
        elif self._transfer is not None:  # or else it has failed, and is about to be cancelled
            if isinstance(message, Route):
                self._transfer.follow(message)
            else:
                self._transfer.take(message)

    def _obey(self, order: Order) -> None:
        self._rank.pass_on(order)
        self._order, self._transfer = order, None
        for holding in order.forget:
            self._rank.shelf.forget(holding)
        if isinstance(action := order.action, Compute):
            self._begin(order.serial, action)
        elif isinstance(action, Cancel):
            self._cancelled_before, self._function = order.serial, _once(None)
            self._rank.shelf.tidy()
            if action.is_final:
                self._stopped.set()
        else:
            self._transfer = Transfer(self._rank, order)
        early, self._early = self._early, []
        for message in early:
            self._take(message)

    def _begin(self, serial: int, stage: Compute) -> None:
        if stage.program is not None:
            stage.program.adopt()
        if stage.function is not None:
            self._function = _once(stage.function)
        if stage.partitions and (own := self._rank.share_of(stage.partitions, stage.inputs[0])):
            self._take(Task(serial, own, {}))

    def _compute(self, task: Task) -> TaskResult:
        _, stage, memory, _ = self._order
        assert isinstance(stage, Compute)
        function, given = self._function, _once(task.given)
        try:
            try:
                self._computing = True
                return self._rank.compute(
                    stage, memory, task, lambda *arguments: function()(*arguments), given
                )
            finally:
                self._computing = False
        except KeyboardInterrupt as error:  # raised by `_interrupt`, or else by the task itself
            return _ABANDONED._replace(failure=TaskError(error))

    def _reply(self, task: Task, result: TaskResult) -> None:
        try:
            outcome = Packed.of((result.values, result.failure))
        except CaptureError as error:
            outcome = Packed.of(([], TaskError(error)))
        self._rank.post.send(0, Reply(task.serial, outcome, result[2:]))

    def _watch(self) -> None:
        while not self._stopped.wait(_WATCH_SECONDS):
            if self._computing:
                self._rank.post.take_in()
                if self._is_cancelled():
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)

    def _interrupt(self, *_: object) -> None:
        # Ask again: by now the rank may have gone on past the very order that the watcher saw.
        if self._computing and self._is_cancelled():
            self._computing = False
            raise KeyboardInterrupt

    def _is_cancelled(self) -> bool:
        unread = self._rank.post.unread()
        return any(isinstance(each, Order) and isinstance(each.action, Cancel) for each in unread)


def _once(packed: Packed | None) -> Callable[[], Any]:
    """Opens it when first asked: inside a task, where a failure can be reported."""
    opened: list[Any] = []

    def value() -> Any:
        if not opened and packed is not None:
            opened.append(packed.open())
        return opened[0]

    return value
