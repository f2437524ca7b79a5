"""The functions of `time` that make or take a `struct_time`."""

from __future__ import annotations

import re
import time
from time import struct_time
from typing import Any

from dryas.compiler.library.dates import strftime
from dryas.compiler.library.dates.constructors import at_whole_second, new_datetime
from dryas.compiler.library.dates.fields import time_tuple
from dryas.compiler.library.dates.moments import DateTime
from dryas.compiler.library.dates.settings import require_local_utc
from dryas.compiler.library.dates.strptime import parsed_datetime
from dryas.compiler.library.text import Text
from dryas.compiler.lowering.primitives import folded
from dryas.compiler.registry import implements


@folded
def _refuse(letters: str, spelling: str) -> None:
    """For directives that mean something else here than they do to a `datetime`."""
    if found := re.search(f"%[{letters}]", spelling.replace("%%", "")):
        raise NotImplementedError(f"the format has {found[0]}")


@implements(time.gmtime)
def in_utc(timestamp: int | float, /) -> Any:
    return time_tuple(at_whole_second(timestamp).parts, 0)


@implements(time.localtime)
def in_the_local_zone(timestamp: int | float, /) -> Any:
    require_local_utc()
    return in_utc(timestamp)


@implements(time.mktime)
def timestamp_of(fields: struct_time, /) -> float:
    return _moment(fields).timestamp()


@implements(time.strptime)
def parsed(text: Text, spelling: Text, /) -> Any:
    _refuse("aAczZ", spelling)
    return parsed_datetime(text, spelling).timetuple()


@implements(time.strftime)
def formatted(spelling: Text, fields: struct_time, /) -> Any:
    _refuse("fzZ", spelling)
    return strftime.formatted(_moment(fields).parts, spelling)


def _moment(t: struct_time) -> DateTime:
    """Compiled code has only those that it made itself, whose fields agree with one another."""
    return new_datetime(t[0], t[1], t[2], t[3], t[4], t[5])
