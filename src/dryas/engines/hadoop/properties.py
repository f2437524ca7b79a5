"""A job's properties: the user's, over the site's, over dryas's defaults for a YARN container.

YARN kills a container whose processes together hold more than `memory.mb`, or map more than 2.1
times that. By default it is 1 GB, the heap may take 80% of it, and the JVM maps 1.2 GB more for
classes and code. That leaves nothing for Python, where all of a task's work is done.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from dryas.errors import InputError, warn

VARIABLE = "DRYAS_PROPERTIES"

# All sizes are in MB. docs/hadoop.md says why Hadoop's defaults will not do.
_BESIDE_HEAP = 2560  # in a container: Python, and the rest of the JVM
_HEAP_BESIDE_SORT = 412  # the JVM holds only the sort buffer, and a few pieces of a bundle
_RESIDENT_AT_REST = 512  # of Python with its libraries, and the JVM without its heap
_MAPPED_AT_REST = 3500  # the same, virtual, without `_SMALL_RESERVES`
_SMALL_RESERVES = "-XX:CompressedClassSpaceSize=64m -XX:ReservedCodeCacheSize=64m"
_SAVED_BY_SMALL_RESERVES = 1136
_LEAST_FOR_DATA = 128


class Container(NamedTuple):
    properties: dict[str, str]  # to add to the job's
    for_data: int  # bytes that a task's Python may fill


def given_properties(keyword: Mapping[str, object] | Iterable[str] | None) -> dict[str, str]:
    """Those of the environment, and over them the keyword's: a mapping, or `KEY=VALUE` texts."""
    try:
        pairs = list(map(_split, shlex.split(os.environ.get(VARIABLE, ""))))
    except ValueError as error:
        raise InputError(f"cannot read {VARIABLE}: {error}") from None
    if isinstance(keyword, Mapping):
        pairs += [(k, str(v).lower() if type(v) is bool else str(v)) for k, v in keyword.items()]
    else:
        pairs += map(_split, [keyword] if isinstance(keyword, str) else keyword or ())
    for key, value in pairs:
        if not isinstance(key, str) or not re.fullmatch(r"[^\s=\0]+", key) or "\0" in value:
            raise InputError(f"{key!r} cannot be set as a property of Hadoop's; check its spelling")
        if key.startswith("dryas.") or key in ("mapreduce.job.reduces", "mapred.reduce.tasks"):
            raise InputError(f"dryas sets {key} itself; to choose the number of tasks, use workers")
    return dict(pairs)


def size_container(side: str, chosen: Callable[[str], str]) -> Container:
    """For "map" or "reduce". `chosen` gives a property's value, unless that is Hadoop's default."""

    def number(key: str, default: float) -> float:
        try:
            return value if (value := float(chosen(key) or 0)) > 0 else default
        except ValueError:
            raise InputError(f"{key} must be a plain number, not {chosen(key)!r}") from None

    size_key, options_key = f"mapreduce.{side}.memory.mb", f"mapreduce.{side}.java.opts"
    options = chosen(options_key) or chosen("mapred.child.java.opts")
    heap = _heap_of(f"{chosen(f'mapreduce.admin.{side}.child.java.opts')} {options}")
    own_heap = int(number("mapreduce.task.io.sort.mb", 100)) + _HEAP_BESIDE_SORT
    largest = number("yarn.scheduler.maximum-allocation-mb", 8192)
    size = int(number(size_key, min((heap or own_heap) + _BESIDE_HEAP, largest)))
    added, mapped = {size_key: str(size)}, _MAPPED_AT_REST
    if not heap:
        heap = int(size * number("mapreduce.job.heap.memory-mb.ratio", 0)) or own_heap
        added[options_key] = f"-Xmx{heap}m {_SMALL_RESERVES} {options}".strip()
        mapped -= _SAVED_BY_SMALL_RESERVES
    allowed = size * number("yarn.nodemanager.vmem-pmem-ratio", 2.1)
    is_checked = chosen("yarn.nodemanager.vmem-check-enabled").strip().lower() != "false"
    if size < heap + _RESIDENT_AT_REST or (is_checked and allowed < heap + mapped):
        warn(
            f"YARN may kill {side} tasks: their {size} MB, with a heap of {heap} MB, leave Python "
            f"too little; set the property {size_key}={heap + _BESIDE_HEAP}"
        )
    return Container(added, max(size - heap - _RESIDENT_AT_REST, _LEAST_FOR_DATA) << 20)


def _heap_of(options: str) -> int:
    """Or 0. The JVM obeys the last."""
    if not (found := re.findall(r"(?<!\S)-Xmx(\d+)([kmgt]?)", options, re.IGNORECASE)):
        return 0
    digits, unit = found[-1]
    return int(digits) << 10 * " kmgt".index(unit.lower() or " ") >> 20


def _split(text: str) -> tuple[str, str]:
    key, equals, value = str(text).partition("=")
    if not equals:
        raise InputError(f"a property is written KEY=VALUE, not {text!r}")
    return key, value
