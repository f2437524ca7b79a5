"""`Edges`: a run of a graph's edges, and how columns of ids become one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import pa, pc, scalar, to_arrow, to_numpy
from dryas.errors import InputError
from dryas.formats.csv_cells import as_float

MOST_NODES = 2**30
NO_WEIGHTS = np.empty(0)
_NO_NODES = np.empty(0, np.int32)


class Edges(NamedTuple):
    ends: NDArray[Any]  # (edges, 2) integers: source and target
    weights: NDArray[np.float64] = NO_WEIGHTS  # empty where all are 1
    lone: NDArray[Any] = _NO_NODES  # further nodes, which may have no edge
    names: Sequence[Any] | None = None  # then the integers are positions in this, and not ids
    zeros: int = 0  # entries of a matrix that were left out, since they are no edges

    def both_ways(self) -> "Edges":
        """A self-loop is its own reverse."""
        rows = np.flatnonzero(self.ends[:, 0] != self.ends[:, 1])
        weights = np.r_[self.weights, self.weights[rows]] if len(self.weights) else NO_WEIGHTS
        ends = np.concatenate([self.ends, self.ends.take(rows, axis=0)[:, ::-1]])
        return self._replace(ends=np.ascontiguousarray(ends), weights=weights)


class BadEdgeError(InputError):
    """A reader that knows the row's line says so in its place."""

    def __init__(self, problem: str, row: int = 0) -> None:
        super().__init__(problem)
        self.row = row


def narrowed(ids: NDArray[Any]) -> NDArray[Any]:
    """In 32 bits, if they fit."""
    fits = ids.min(initial=0) >= -(2**31) and ids.max(initial=0) < 2**31
    return np.ascontiguousarray(ids, np.int32 if fits else np.int64)


def as_column(values: NDArray[Any]) -> Any:
    """Plain numbers do without Arrow's converter, which would import pandas."""
    is_plain = type(values) is np.ndarray and values.dtype.kind in "iuf" and values.dtype.isnative
    return to_arrow(values) if is_plain else pa.array(values)


def from_columns(sources: Any, targets: Any, weights: Any = None) -> Edges:
    """Of Arrow arrays."""
    columns = [_as_ids(sources), _as_ids(targets)]
    if columns[0].type != columns[1].type:
        columns = [column.cast(pa.large_string()) for column in columns]
    numbers, names = numbered(pa.concat_arrays(columns))
    ends = narrowed(numbers.reshape(2, -1).T)
    return Edges(ends, NO_WEIGHTS if weights is None else as_weights(weights), names=names)


def numbered(ids: Any) -> tuple[NDArray[Any], list[Any] | None]:
    """The ids themselves if all are integers, and otherwise their positions in a list of names."""
    if ids.type == pa.int64():
        return to_numpy(ids), None
    coded = ids.dictionary_encode()
    codes = to_numpy(coded.indices)
    # 007 is not 7, so it stays text.
    if pc.all(pc.match_substring_regex(coded.dictionary, r"^(0|-?[1-9]\d{0,17})$")).as_py():
        return to_numpy(coded.dictionary.cast(pa.int64())).take(codes), None
    return codes, coded.dictionary.to_pylist()


def as_weights(column: Any) -> NDArray[np.float64]:
    try:
        floats = column.cast(pa.float64(), safe=False)
        weights = floats.to_numpy(zero_copy_only=False) if floats.null_count else to_numpy(floats)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        weights = np.array(list(map(_number_or_nan, column.to_pylist())))
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        value = column[bad[0]].as_py()
        found = "the weight is missing" if value is None else f"the weight is {value!r}"
        raise BadEdgeError(f"{found}, but must be a finite number, 0 or more", int(bad[0]))
    return np.asarray(weights)


def _number_or_nan(value: Any) -> float:
    try:
        return as_float(value) if isinstance(value, str) and "," not in value else float(value)
    except (TypeError, ValueError):
        return np.nan


def _as_ids(column: Any) -> Any:
    """As int64 or as text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if is_number := pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        missing = column.is_null(nan_is_null=True)
    else:
        column = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
        missing = pc.or_kleene(pc.equal(column, scalar("")), column.is_null())
    if missing.true_count:
        raise BadEdgeError("an edge lacks one of its two nodes", missing.index(True).as_py())
    try:
        return column.cast(pa.int64()) if is_number else column
    except pa.ArrowInvalid:  # fractions, or more than 63 bits
        return column.cast(pa.large_string())
