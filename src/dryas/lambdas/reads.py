"""Which parts of its record a function reads, so that the others can be left behind.

A path leads to a part, in steps that are written as Python writes them: `pair[0].price` is
`("[0]", ".price")`. The part at a path's end is needed whole, unless the last step is a mark.
"""

import builtins
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

from dryas.columns.records import Shape
from dryas.lambdas.translate import tree_of
from dryas.lambdas.tree import Call, Constant, If, Method, Node, Suite, unpack

Path: TypeAlias = tuple[str, ...]
Paths: TypeAlias = frozenset[Path]

EXISTS, IS_NONE, TRUTH = "exists", "is None", "truth"  # marks: all that is asked of a part
WHOLE: Paths = frozenset({()})
NOTHING: Paths = frozenset()
AS_A_TEST: Paths = frozenset({(TRUTH,)})
PAIR = ["[0]"], ["[1]"]


def reads(function: Callable[[Any], Any], wanted: Paths = WHOLE) -> Paths:
    """What it needs of its record to give these parts of its result, and to raise as it would."""
    if (tree := tree_of(function)) is None:
        return WHOLE
    needed: dict[Node | None, Paths] = defaultdict(frozenset)

    def follow(suite: Suite, wanted: Paths) -> None:
        needed[suite.result] |= wanted
        for step in reversed(suite.steps):
            if isinstance(step, If):
                needed[step.test] |= AS_A_TEST
                follow(step.then, needed[step])
                follow(step.otherwise, needed[step])
            else:
                own = _of_arguments(step, needed[step])
                for at, argument in enumerate(step.arguments):
                    needed[argument] |= own[at] if at < len(own) else WHOLE

    follow(tree.body, wanted)
    return needed[tree.argument]


def by_field(wanted: Paths, fields: Sequence[Collection[str]]) -> list[Paths]:
    """What is wanted of each field of a plain container, given the steps that lead to each."""
    paths = of_content(wanted, has_own_truth=fields is not PAIR)
    if not all(path and any(path[0] in steps for steps in fields) for path in paths):
        return [WHOLE] * len(fields)
    return [frozenset(path[1:] for path in paths if path[0] in steps) for steps in fields]


def of_content(wanted: Paths, *, has_own_truth: bool = False) -> Paths:
    """Those that ask more of a value than whether it is there."""
    return wanted - {(EXISTS,), (IS_NONE,)} - (NOTHING if has_own_truth else AS_A_TEST)


def steps_to(name: str, *, by_item: bool) -> list[str]:
    """The ways to read a column of a row."""
    return [f".{name}"] * (not name.startswith("_")) + [f"[{name!r}]"] * by_item


def step_of(call: Call) -> str | None:
    """If the call only reads a part of its first argument."""
    match call.function, call.arguments[1:]:
        case builtins.getattr, [Constant(str() as name)]:
            return f".{name}"
        case operator.getitem, [Constant(key)] if type(key) in (int, str):
            return f"[{key!r}]"
    return None


def _of_arguments(call: Call, wanted: Paths) -> list[Paths]:
    """Of the first few. The others are needed whole."""
    function, arguments = call.function, call.arguments
    if step := f"{function.name}()" if isinstance(function, Method) else step_of(call):
        return [frozenset((step, *path) for path in wanted or [(EXISTS,)])]
    match arguments:
        case _ if isinstance(function, Shape):
            return by_field(wanted, [_steps_of_field(function, at) for at in range(len(arguments))])
        case [_, Constant(2)] if function is unpack and all(p and p[0][0] == "[" for p in wanted):
            return [wanted | {("[1]", EXISTS)}]
        case [_, Constant(None)] if function in (operator.is_, operator.is_not):
            return [frozenset({(IS_NONE,)})]
        case [_] if function in (bool, operator.truth, operator.not_):
            return [AS_A_TEST]
    return []


def _steps_of_field(shape: Shape, position: int) -> list[str]:
    steps = [f"[{position}]"] if shape.is_sequence else []
    if shape.cls is dict:
        return [f"[{shape.names[position]!r}]"]
    return steps + (steps_to(shape.names[position], by_item=False) if shape.names else [])
