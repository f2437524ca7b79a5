"""The life of every rank but the first: obey the driver until its program ends."""

import ctypes
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from mpi4py import MPI

from dryas.engines.mpi.messages import Compute, Delivery, Reply, Ship, Stop
from dryas.engines.mpi.rank import Rank
from dryas.errors import CaptureError, TaskError
from dryas.runtime.program import keep_imported_modules
from dryas.runtime.shipping import Packed
from dryas.runtime.task import TaskResult

_WATCH_SECONDS = 0.1
_ABANDONED = TaskResult([], None, 0, 0, 0, 0)


def serve(rank: Rank) -> NoReturn:
    """It never returns, so the rest of the user's program runs on the driver alone."""
    try:
        keep_imported_modules()
        _Server(rank).run()
    except BaseException:
        traceback.print_exc()
        MPI.COMM_WORLD.Abort(1)
    sys.stdout.flush()
    MPI.Finalize()
    # `sys.exit` would run the user's `finally` blocks here, and `os._exit` would skip MPICH's
    # farewell to mpiexec, which then kills the driver and loses its exit status.
    ctypes.CDLL(None).exit(0)
    raise AssertionError("exit returned")


class _Server:
    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._orders: deque[Compute | Ship | Stop] = deque()
        self._function: Callable[[], Any] = lambda: None
        self._computing = False
        self._stopped = threading.Event()

    def run(self) -> None:
        signal.signal(signal.SIGINT, lambda *_: None)  # the driver hears Ctrl-C too, and decides
        signal.signal(signal.SIGURG, self._interrupt)
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        while not isinstance(order := self._next_order(), Stop):
            for holding in order.forget:
                self._rank.forget(holding)
            if isinstance(order, Ship):
                self._rank.ship(order)
            else:
                self._rank.post.send(0, self._answer(order))
                self._rank.post.flush()
                sys.stdout.flush()
        self._stopped.set()
        watcher.join()

    def _next_order(self) -> Compute | Ship | Stop:
        while not self._orders:
            self._take_mail()
        return self._orders.popleft()

    def _take_mail(self) -> None:
        _, message = self._rank.post.receive()
        if isinstance(message, Delivery):
            self._rank.accept(message)
        else:
            self._orders.append(message)

    def _answer(self, order: Compute) -> Reply:
        if order.program is not None:
            order.program.adopt()
        if order.function is not None:
            self._function = _once(order.function)
        while self._rank.deliveries < order.deliveries and not self._orders:
            self._take_mail()
        result = _ABANDONED if self._orders else self._compute(order)
        try:
            outcome = Packed.of((result.values, result.failure))
        except CaptureError as error:
            outcome = Packed.of(([], TaskError(error)))
        return Reply(order.task.serial, result._replace(values=[], failure=None), outcome)

    def _compute(self, order: Compute) -> TaskResult:
        function = self._function
        try:
            try:
                self._computing = True
                return self._rank.compute(
                    order.task, lambda *arguments: function()(*arguments), _once(order.given)
                )
            finally:
                self._computing = False
        except KeyboardInterrupt as error:  # raised by `_interrupt`, or else by the task itself
            return _ABANDONED._replace(failure=TaskError(error))

    def _watch(self) -> None:
        """Word from the driver during a task means that the task is no longer wanted."""
        while not self._stopped.wait(_WATCH_SECONDS):
            if self._computing and self._rank.post.has_mail_from(0):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)

    def _interrupt(self, *_: object) -> None:
        # Ask again: by now the rank may have gone on to the very order that the watcher saw.
        if self._computing and self._rank.post.has_mail_from(0):
            self._computing = False
            raise KeyboardInterrupt


def _once(packed: Packed | None) -> Callable[[], Any]:
    """Opens it when first asked: inside a task, where a failure can be reported."""
    opened: list[Any] = []

    def value() -> Any:
        if not opened and packed is not None:
            opened.append(packed.open())
        return opened[0]

    return value
