"""The guardian's program. It runs as a script, and imports little, since it is seldom needed."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

_ANSWER_SECONDS = 3  # for the owner's main thread to come to its signal handler
_LEAVING_SECONDS = 40  # for a group that clears up by itself; Hadoop gives a shutdown hook 30
_CALLS_SECONDS = 600


def guard(orders: int, alarm: int, owner: int) -> None:
    is_orphaned = threading.Event()
    threading.Thread(target=_enforce, args=(alarm, owner, is_orphaned), daemon=True).start()
    duties: dict[int, Any] = {}
    # The socket stays open until this process ends, which is what a dying owner waits for.
    with open(orders, "rb", closefd=False) as file, suppress(EOFError, pickle.UnpicklingError):
        while True:
            number, duty = pickle.load(file)
            if duty is None:
                del duties[number]
            else:
                duties[number] = duty
    is_orphaned.set()
    _stop([each for each in duties.values() if isinstance(each, tuple)])
    signal.alarm(_CALLS_SECONDS)
    for call in reversed([each for each in duties.values() if isinstance(each, bytes)]):
        try:
            pickle.loads(call)()
        except Exception as error:
            with suppress(OSError):  # the terminal may have hung up
                print(f"dryas: could not clear up everything ({error})", file=sys.stderr)


def _enforce(alarm: int, owner: int, is_orphaned: threading.Event) -> None:
    """An owner in a long native call cannot run its handler, and must end all the same."""
    if os.read(alarm, 1) and not is_orphaned.wait(_ANSWER_SECONDS):
        os.kill(owner, signal.SIGKILL)


def _stop(groups: list[tuple[int, int]]) -> None:
    for group, ending in groups:
        _reaches(group, ending)
    deadline = time.monotonic() + _LEAVING_SECONDS
    for group in (group for group, ending in groups if ending != signal.SIGKILL):
        while _reaches(group, 0 if time.monotonic() < deadline else signal.SIGKILL):
            if time.monotonic() > deadline + 1:  # only zombies are left
                break
            time.sleep(0.02)


def _reaches(group: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


if __name__ == "__main__":
    sys.path[:] = sys.argv[4:]
    guard(*map(int, sys.argv[1:4]))
