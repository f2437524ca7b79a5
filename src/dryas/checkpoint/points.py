"""A digest for each record of a small query, found in the driver without calling its functions."""

import marshal
from contextlib import suppress
from hashlib import blake2b
from itertools import chain, count, islice
from typing import Any, TypeAlias

import numpy as np

from dryas.checkpoint.calls import calls_of
from dryas.checkpoint.canonical.digester import Findings, RecordDigester
from dryas.columns.batches import records
from dryas.columns.row import Row
from dryas.errors import DryasError, task_warnings
from dryas.plan.nodes import Node, Scan
from dryas.reflection.closures import SCALARS

Points: TypeAlias = list[list[bytes]]  # by partition

ONE_RESULT = "map", "try_map"
MOST_POINTS = 1 << 17
_MOST_BYTES = 16 << 20  # of files


def points_of(root: Node) -> Points | None:
    """Under the same calls, records with one digest are equal. None if that takes too much."""
    calls = calls_of(root)
    if any(each.source is None and each.name not in _FOLLOWED for each in calls):
        return None
    found: list[Points] = []
    for call in calls:
        inputs = [found[each] for each in call.inputs]
        points = _read(call.source) if call.source else _FOLLOWED[call.name](*inputs)
        if points is None or sum(map(len, points)) > MOST_POINTS:
            return None
        found.append(points)
    return found[-1]


def _enumerated(points: Points) -> Points:
    positions = count()
    return [[_joined(next(positions), each) for each in part] for part in points]


def _zipped(points: Points, other: Points) -> Points:
    others = chain(*other)
    return [list(map(_joined, part, others)) for part in points]


def _concatenated(*sides: Points) -> Points:
    return [[_joined(at, each) for each in part] for at, side in enumerate(sides) for part in side]


def _crossed(points: Points, other: Points) -> Points | None:
    others = list(chain(*other))
    if sum(map(len, points)) * len(others) > MOST_POINTS:
        return None
    return [[_joined(left, right) for left in part for right in others] for part in points]


_FOLLOWED: dict[str, Any] = {
    **dict.fromkeys(ONE_RESULT, list),
    "enumerate": _enumerated,
    "zip": _zipped,
    "concat": _concatenated,
    "cross": _crossed,
}


def _read(source: Scan) -> Points | None:
    quiet = task_warnings.set([])  # the run will give them, and raise what goes wrong here
    try:
        if source.counts is not None:
            is_small = sum(map(source.counts, source.parts)) <= MOST_POINTS
        else:
            is_small = 0 < sum(file.stamp.size for file in source.files) <= _MOST_BYTES
        if not is_small:
            return None
        parts, room = [], MOST_POINTS + 1
        for part in source.parts:
            parts.append(list(islice(records(source.read(part) if source.read else [part]), room)))
            if not (room := room - len(parts[-1])):
                return None
    except Exception:
        return None
    finally:
        task_warnings.reset(quiet)
    findings = Findings()
    with suppress(DryasError):
        return [[_digest(record, findings) for record in part] for part in parts]
    return None


def _digest(record: Any, findings: Findings) -> bytes:
    """The commonest kinds take a quicker way."""
    cls, is_row = type(record), isinstance(record, Row)
    if cls in SCALARS:
        return _joined(record)
    if (is_row or cls is tuple) and SCALARS.issuperset(map(type, record)):
        return _joined(record._names if is_row else None, tuple(record))
    if (cls is np.ndarray or isinstance(record, np.number)) and record.dtype.kind in "biufc":
        return _joined(cls.__name__, record.dtype.str, record.shape, record.tobytes())
    return RecordDigester(findings).digest(record)[:16]


def _joined(*parts: Any) -> bytes:
    return blake2b(marshal.dumps(parts, 2), digest_size=16).digest()
