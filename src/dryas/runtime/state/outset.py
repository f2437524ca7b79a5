"""The small variables of the user's modules, as they were before a stage began in the driver.

A stage moves to the pool in the middle of a call, and most often of a slow first call that is
loading something. A worker that got the half-filled table would take it for the whole.
"""

from collections.abc import Iterable
from types import CodeType
from typing import Any

from dryas.errors import CaptureError
from dryas.reflection.closures import SCALARS
from dryas.runtime.shipping import pack_if_small, unpack
from dryas.runtime.state.members import DEEPEST, Place, is_container, is_defined_at, members_of
from dryas.runtime.state.pickles import MemberPickler
from dryas.runtime.state.reach import Reach

_MOST_ITEMS = 1000  # a container with more has been filled already


class Outset:
    def __init__(self, reach: Reach) -> None:
        self._scalars: dict[Place, Any] = {}
        self._frames: dict[Place, list[memoryview]] = {}
        for module in reach.variables:
            self._note(reach.values_in(module).items(), (module,))

    def value_at(self, place: Place, now: Any) -> Any:
        """`now` itself, unless it is known to have changed."""
        if (before := self._frames.get(place)) is None:
            return self._scalars.get(place, now)
        try:
            after = pack_if_small(now, MemberPickler)
        except CaptureError:
            after = None
        return now if after and after[0] == before[0] else unpack(before)

    def _note(self, members: Iterable[tuple[Any, Any]], outer: Place) -> None:
        for key, value in members:
            place = (*outer, key)
            if type(value) in SCALARS or type(value) is CodeType:
                self._scalars[place] = value
            elif is_defined_at(value, place):
                self._note(members_of(value), place)
            elif _may_be_filled(value):
                try:
                    if frames := pack_if_small(value, MemberPickler):
                        self._frames[place] = frames
                except CaptureError:
                    if is_container(value) and len(place) <= DEEPEST:
                        self._note(members_of(value), place)


def _may_be_filled(value: Any) -> bool:
    if isinstance(value, dict | list | set):
        return len(value) <= _MOST_ITEMS
    return is_container(value)
