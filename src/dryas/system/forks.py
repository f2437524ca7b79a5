"""Makes a fork safe: it waits for a good moment, and the child drops its parent's descriptors.

The closing of those is what tells other processes that the parent has gone.
"""

import os
import threading
from contextlib import suppress

from dryas.system.stacks import wait_while_loading

# Hold it from the making of a descriptor until `keep_private`, so that no fork comes between.
no_fork = threading.RLock()

# A number is used again once it is closed, so each comes with the identity of its file.
_private: dict[int, os.stat_result] = {}


def keep_private(*descriptors: int) -> None:
    _private.update((each, os.fstat(each)) for each in descriptors)


def _disown() -> None:
    """They lead to /dev/null from now on: objects in the child still use and close the numbers."""
    no_fork.release()
    for descriptor, identity in _private.items():
        with suppress(OSError):  # it has been closed
            if os.path.samestat(os.fstat(descriptor), identity):
                nowhere = os.open(os.devnull, os.O_RDWR)
                os.dup2(nowhere, descriptor, inheritable=False)
                os.close(nowhere)
    _private.clear()


os.register_at_fork(before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=_disown)
os.register_at_fork(before=wait_while_loading)  # the later one runs first
