"""A worker: each of its slots takes a task from a queue, and hides it for as long as it computes.

The computing is in a child process, so nothing that a task does can stop those renewals.
"""

import os
import random
import threading
import time
from contextlib import suppress
from typing import Any

from azure.core.exceptions import AzureError, HttpResponseError

from dryas.engines.azure.account import Account, Place, reaching_azure
from dryas.engines.azure.messages import HELLO_SECONDS, Bell, Hello, Result, Task, as_text, of_text
from dryas.engines.azure.process import serve
from dryas.system.memory import for_held_data
from dryas.system.python_child import PythonChild

ATTEMPTS = 3  # of a task whose worker dies
_FIRST_VISIBILITY = 30  # seconds
_SEARCH_SECONDS = 1


class Worker:
    """It serves every driver in the account's pool, or `only` one."""

    def __init__(
        self, account: Account, slots: int, memory: int | None, only: Place | None = None
    ) -> None:
        self._account, self._slots, self._only = account, slots, only
        self._memory = for_held_data(memory) // slots
        self._places = {only.name: only} if only else {}
        self._processes: dict[int, PythonChild] = {}
        self._stopped, self._starting = threading.Event(), threading.Lock()
        self.tasks_bell, self.results_bell = Bell(), Bell()

    def start(self) -> None:
        for slot in range(self._slots):
            self._process(slot)
            threading.Thread(target=self._serve, args=(slot,), name="dryas", daemon=True).start()

    def stop(self) -> None:
        with self._starting:
            self._stopped.set()
            for process in self._processes.values():
                process.end()

    def serve_pool(self) -> None:
        """Until it is interrupted: look for drivers, and tell them that this worker is alive."""
        with reaching_azure():
            self._account.sweep()
        hello = as_text(Hello(f"{os.uname().nodename} {os.getpid()}", self._slots))
        greeted: dict[str, float] = {}
        try:
            self.start()
            while True:
                with suppress(AzureError):
                    self._places = {
                        name: self._places.get(name) or Place(self._account, name)
                        for name in self._account.places()
                    }
                greeted = {k: v for k, v in greeted.items() if v > time.monotonic() - HELLO_SECONDS}
                for name in self._places.keys() - greeted.keys():
                    with suppress(AzureError):
                        results = self._places[name].results
                        results.send_message(hello, time_to_live=3 * HELLO_SECONDS)
                        greeted[name] = time.monotonic()
                time.sleep(_SEARCH_SECONDS)
        finally:
            self.stop()

    def _serve(self, slot: int) -> None:
        idle_since = time.monotonic()
        while not self._stopped.is_set():
            rings, places = self.tasks_bell.rings, list(self._places.values())
            for place in random.SystemRandom().sample(places, len(places)):
                with suppress(AzureError, OSError):  # the driver has left, or it will come again
                    if message := place.tasks.receive_message(visibility_timeout=_FIRST_VISIBILITY):
                        self._handle(slot, place, message)
                        idle_since = time.monotonic()
                        break
            else:
                self.tasks_bell.pause(rings, idle_since - (self._only is not None))

    def _handle(self, slot: int, place: Place, message: Any) -> None:
        try:
            task: Task = of_text(message.content)
        except Exception:  # it is from another version of dryas, whose own workers may take it
            return
        if message.dequeue_count > ATTEMPTS:
            fault = f"lost its worker {ATTEMPTS} times; look for a crash or a lack of memory"
            result: Result | None = Result(task.serial, [], fault)
        else:
            process = self._process(slot)
            try:
                result = self._compute(process, place, message, task)
            except (EOFError, OSError):
                process.end()
                place.tasks.update_message(message, visibility_timeout=0)
                return
        if result is not None:
            place.results.send_message(as_text(result), time_to_live=-1)
            self.results_bell.ring()
        place.tasks.delete_message(message)

    def _compute(
        self, process: PythonChild, place: Place, message: Any, task: Task
    ) -> Result | None:
        """None, if nobody wants the result any more."""
        process.connection.send((place.name, task))
        while not process.has_replied(min(task.visibility, _FIRST_VISIBILITY) / 3):
            if not _is_still_wanted(place, message, task):
                process.end()
                return None
        result: Result = process.connection.recv()
        return result

    def _process(self, slot: int) -> PythonChild:
        with self._starting:
            process = self._processes.get(slot)
            if process is None or (process.has_died and not self._stopped.is_set()):
                if process is not None:
                    process.end()
                self._processes[slot] = PythonChild(serve, self._memory, self._account.pool)
            return self._processes[slot]


def _is_still_wanted(place: Place, message: Any, task: Task) -> bool:
    """It also renews the message's visibility, which gives it a new receipt."""
    try:
        renewed = place.tasks.update_message(
            message.id, message.pop_receipt, visibility_timeout=task.visibility
        )
        message.pop_receipt = renewed.pop_receipt
        return not place.container.get_blob_client(f"cancelled-{task.serial}").exists()
    except HttpResponseError as error:
        return getattr(error, "error_code", None) != "QueueNotFound"
    except AzureError:
        return True
