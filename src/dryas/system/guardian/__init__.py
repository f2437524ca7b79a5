"""Clears up after a process that ends without unwinding: by a signal, a crash or `os._exit`.

The owner lists what it would leave behind with a small process of its own, the guardian, which acts
on that list when the socket between them closes. That works on any POSIX system, from any thread,
and whatever the owner was doing.
"""

from dryas.system.guardian.owner import Cleanup, Duty, retire, stop_after_death, summon
from dryas.system.guardian.signals import reserve_signals

__all__ = ["Cleanup", "Duty", "reserve_signals", "retire", "stop_after_death", "summon"]
