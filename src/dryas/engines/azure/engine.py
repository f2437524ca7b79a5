"""The driver: it offers queues and blobs to the shared walk as a cluster.

Each attempt at a task writes a blob of its own, and the first whose result arrives is the one that
counts. Values stay in their blobs, so none is lost with a worker.
"""

import itertools
import os
import pickle
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from azure.core.exceptions import AzureError, HttpResponseError

from dryas.engines.azure.account import LARGEST_MESSAGE, Account, Held, Place, Span, reaching_azure
from dryas.engines.azure.messages import HELLO_SECONDS, Bell, Hello, Result, Task, as_text, of_text
from dryas.engines.azure.worker import Worker
from dryas.engines.futures.engine import FuturesEngine
from dryas.engines.futures.task_graph import Ref
from dryas.errors import EngineError, InputError, warn
from dryas.runtime.engine import Settings
from dryas.system.guardian import Cleanup

_HEARTBEAT_SECONDS = 60


class AzureEngine(FuturesEngine):
    """Workers are those of `dryas worker --pool POOL`, and `workers` more on this machine.

    A dead worker's task comes back after `visibility` seconds. With no worker alive the driver
    warns, and gives up after `patience` seconds.
    """

    tasks_a_worker = 2  # each costs six requests

    def __init__(
        self,
        settings: Settings,
        *,
        pool: str | None = None,
        visibility: int = 30,
        patience: float = 600,
    ) -> None:
        if not isinstance(visibility, int) or not 1 <= visibility <= 7 * 86_400:
            raise InputError(f"visibility is whole seconds, from 1 to 7 days, not {visibility!r}")
        with reaching_azure():
            cluster = _Queues(settings, Account(pool), visibility, patience)
        super().__init__(cluster, settings.emit, settings)

    @staticmethod
    def serve(pool: str | None, settings: Settings) -> None:
        """Be a worker, for `dryas worker`."""
        Worker(Account(pool), settings.workers or 1, settings.memory).serve_pool()


@dataclass(eq=False)
class _Outputs:
    """Of a task, or of `put`. Their blob goes when nothing refers to them."""

    serial: int = -1
    message: Any = None
    held: list[Held] | None = None
    fault: str | None = None


class _Queues:
    def __init__(
        self, settings: Settings, account: Account, visibility: int, patience: float
    ) -> None:
        self._visibility, self._patience, self._pool = visibility, patience, account.pool
        self._serials, self._listening = itertools.count(), threading.Lock()
        self._pending: dict[int, _Outputs] = {}
        self._blobs_in_use: set[str] = set()
        self._heard: dict[str, tuple[float, int]] = {}  # from each worker: when, and its slots
        self._own_slots, self._active = settings.workers or 0, time.monotonic()
        self._chores: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._tasks_bell, self._results_bell = Bell(), Bell()
        self._has_warned = False
        account.sweep()
        self._place = Place(account, f"{account.prefix}{os.urandom(8).hex()}")
        with ExitStack() as started:
            started.enter_context(Cleanup(account.remove, self._place.name))
            self._place.create()
            threading.Thread(target=self._do_chores, name="dryas", daemon=True).start()
            started.callback(self._chores.put, None)
            if self._own_slots:
                worker = Worker(account, self._own_slots, settings.memory, self._place)
                self._tasks_bell, self._results_bell = worker.tasks_bell, worker.results_bell
                started.callback(worker.stop)
                worker.start()
            self._started = started.pop_all()

    def count_workers(self) -> int:
        recent = time.monotonic() - 4 * HELLO_SECONDS
        return self._own_slots + sum(n for when, n in list(self._heard.values()) if when > recent)

    def put(self, value: object) -> Ref:
        with reaching_azure():
            (span,) = self._place.upload([pickle.dumps(value, 5)])
        self._own(outputs := _Outputs(held=[span]), span)
        return _Ref(outputs, 0)

    def submit(self, arguments: Sequence[Any], outputs: int, *, anywhere: bool) -> Sequence[Ref]:
        listed = [each.held if type(each) is _Ref else pickle.dumps(each, 5) for each in arguments]
        task, payload = _Outputs(next(self._serials)), pickle.dumps(listed, 5)
        with reaching_azure():
            held: Held = payload
            if len(payload) > LARGEST_MESSAGE:
                self._own(task, held := self._place.upload([payload])[0])
            self._pending[task.serial] = task
            text = as_text(Task(task.serial, held, self._visibility))
            task.message = self._place.tasks.send_message(text, time_to_live=-1)
        task.message.content = None
        self._active = time.monotonic()
        self._tasks_bell.ring()
        return [_Ref(task, index) for index in range(outputs)]

    def wait(self, refs: Sequence[Ref], seconds: float) -> list[bool]:
        deadline = time.monotonic() + seconds
        while not any(done := [ref.is_done for ref in refs]) and time.monotonic() < deadline:
            rings = self._results_bell.rings
            if not self._listen():
                self._check_for_workers()
                idle_since = self._active - (self._own_slots == self.count_workers() > 0)
                self._results_bell.pause(rings, idle_since, deadline - time.monotonic())
        return done

    def fetch(self, ref: Ref) -> Any:
        while not self.wait([ref], 1)[0]:
            pass
        if ref.outputs.fault is not None:
            raise EngineError(f"a task on Azure {ref.outputs.fault}")
        with reaching_azure():
            return pickle.loads(self._place.download(ref.held))

    def cancel(self, refs: Sequence[Ref]) -> None:
        for ref in refs:
            if task := self._pending.pop(ref.outputs.serial, None):
                self._chores.put(partial(self._withdraw, task))

    def close(self) -> None:
        with reaching_azure():
            self._started.close()

    def _listen(self) -> bool:
        """Take in what the workers have sent, and say whether there was anything."""
        with self._listening, reaching_azure():
            pages = self._place.results.receive_messages(messages_per_page=32).by_page()
            messages = list(next(pages, ()))
            for message in messages:
                if isinstance(letter := of_text(message.content), Hello):
                    self._heard[letter.worker] = time.monotonic(), letter.slots
                else:
                    self._accept(letter)
                self._chores.put(partial(self._place.results.delete_message, message))
        return bool(messages)

    def _accept(self, result: Result) -> None:
        self._active, held = time.monotonic(), result.outputs
        task = self._pending.pop(result.serial, None)
        if isinstance(held, Span):  # a very long list, whose own blob goes with the container
            held = pickle.loads(self._place.download(held))
        spans = [each for each in held[:1] if isinstance(each, Span)]
        if task is not None:
            for span in spans:
                self._own(task, span)
            task.fault, task.held = result.fault, list(held)
        elif spans and spans[0].blob not in self._blobs_in_use:  # and not the same message again
            self._chores.put(partial(self._delete, spans[0].blob))

    def _check_for_workers(self) -> None:
        last_heard = max([self._active, *(when for when, _ in list(self._heard.values()))])
        silence = 0 if self.count_workers() else time.monotonic() - last_heard
        remedy = f"start one with `dryas worker --pool {self._pool}`, or here with workers=N"
        if silence > HELLO_SECONDS and not self._has_warned:
            warn(f"no worker is alive, so the query waits; {remedy}")
        self._has_warned = silence > HELLO_SECONDS
        if silence > self._patience:
            raise EngineError(f"no worker has been alive for {silence:.0f} s; {remedy}")

    def _own(self, outputs: _Outputs, span: Span) -> None:
        self._blobs_in_use.add(span.blob)
        weakref.finalize(outputs, self._chores.put, partial(self._delete, span.blob)).atexit = False

    def _delete(self, blob: str) -> None:
        self._blobs_in_use.discard(blob)
        self._place.container.delete_blob(blob)

    def _withdraw(self, task: _Outputs) -> None:
        try:
            self._place.tasks.delete_message(task.message)
        except (HttpResponseError, ValueError):  # a worker has it, and looks for this as it renews
            self._place.container.upload_blob(f"cancelled-{task.serial}", b"", overwrite=True)

    def _do_chores(self) -> None:
        """Deletions, which no query waits for; and the heartbeat, which keeps a sweep away."""
        beaten = time.monotonic()
        while True:
            with suppress(Empty, AzureError):
                if time.monotonic() > beaten + _HEARTBEAT_SECONDS:
                    beaten = time.monotonic()
                    self._place.keep_alive()
                if (chore := self._chores.get(timeout=_HEARTBEAT_SECONDS)) is None:
                    return
                chore()
                del chore


@dataclass(frozen=True)
class _Ref:
    outputs: _Outputs
    index: int

    @property
    def is_done(self) -> bool:
        return self.outputs.held is not None

    @property
    def held(self) -> Held:
        assert self.outputs.held is not None, "a stage starts only after those that it reads"
        return self.outputs.held[self.index]
