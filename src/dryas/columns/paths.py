"""The parts of a record that are needed.

A path leads to a part, in steps that are written as Python writes them: `pair[0].price` is
`("[0]", ".price")`. The part at a path's end is needed whole, unless the last step is a mark.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from typing import TypeAlias

from dryas.columns.records import Shape
from dryas.columns.row import Row

Path: TypeAlias = tuple[str, ...]
Paths: TypeAlias = frozenset[Path]

EXISTS, IS_NONE, TRUTH = "exists", "is None", "truth"  # marks: all that is asked of a part
WHOLE: Paths = frozenset({()})
NOTHING: Paths = frozenset()
AS_A_TEST: Paths = frozenset({(TRUTH,)})
PAIR = ["[0]"], ["[1]"]


def by_field(wanted: Paths, fields: Sequence[Collection[str]]) -> list[Paths]:
    """What is wanted of each field of a plain container, given the steps that lead to each."""
    paths = of_content(wanted, has_own_truth=fields is not PAIR)
    by_step = defaultdict(list)
    for path in paths:
        by_step[path[0] if path else None].append(path[1:])
    if not set(chain(*fields)).issuperset(by_step):
        return [WHOLE] * len(fields)
    return [frozenset(rest for step in steps for rest in by_step[step]) for steps in fields]


def of_content(wanted: Paths, *, has_own_truth: bool = False) -> Paths:
    """Those that ask more of a value than whether it is there."""
    return wanted - {(EXISTS,), (IS_NONE,)} - (NOTHING if has_own_truth else AS_A_TEST)


def steps_to(name: str, *, by_item: bool) -> list[str]:
    """The ways to read a column of a row."""
    return [f".{name}"] * (not name.startswith("_")) + [f"[{name!r}]", f"get({name!r})"] * by_item


def before_replacing(path: Path) -> Path:
    """The same part of a `Row`, for a path that may start with a step such as `_replace(a,b)`."""
    if len(path) > 1 and path[0].startswith("_replace("):
        names, path = path[0].removeprefix("_replace(")[:-1].split(","), before_replacing(path[1:])
        if any(path[0] in steps_to(name, by_item=True) for name in names):
            return (EXISTS,)
    return path


def steps_of_field(shape: Shape, position: int) -> list[str]:
    if shape.cls is dict:
        return [f"[{shape.names[position]!r}]"]
    by_name = steps_to(shape.names[position], by_item=shape.cls is Row) if shape.names else []
    return [f"[{position}]"] * shape.is_sequence + by_name
