"""Which parts of its record a function reads, so that the others can be left behind."""

import builtins
import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from dryas.columns.paths import AS_A_TEST, EXISTS, IS_NONE, WHOLE, Paths, by_field, steps_of_field
from dryas.columns.records import Shape
from dryas.compiler.ir import Constant, Method, unpack
from dryas.lambdas.translate import outline_of
from dryas.lambdas.tree import Call, If, Node, Suite


def reads(function: Callable[[Any], Any], wanted: Paths = WHOLE) -> Paths:
    """What it needs of its record to give these parts of its result, and to raise as it would."""
    if (tree := outline_of(function)) is None:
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


def step_of(call: Call) -> str | None:
    """If the call only reads a part of its first argument."""
    match call.function, call.arguments[1:]:
        case builtins.getattr, [Constant(str() as name)]:
            return f".{name}"
        case operator.getitem, [Constant(key)] if type(key) in (int, str):
            return f"[{key!r}]"
    return None


def _step_of_method(method: str, call: Call) -> str:
    """Those of a `Row` say which columns they are about."""
    match method, call.arguments[1:], call.keywords:
        case "get", [Constant(name), *_], () | ("default",) if type(name) is str:
            return f"get({name!r})"
        case "_replace", _, names:
            return f"_replace({','.join(names)})"
    return f"{method}()"


def _of_arguments(call: Call, wanted: Paths) -> list[Paths]:
    """Of the first few. The others are needed whole."""
    function, arguments = call.function, call.arguments
    if (
        step := _step_of_method(function.name, call)
        if isinstance(function, Method)
        else step_of(call)
    ):
        return [frozenset((step, *path) for path in wanted or [(EXISTS,)])]
    match arguments:
        case _ if isinstance(function, Shape):
            return by_field(wanted, [steps_of_field(function, at) for at in range(len(arguments))])
        case [_, Constant(2)] if function is unpack and all(p and p[0][0] == "[" for p in wanted):
            return [wanted | {("[1]", EXISTS)}]
        case [_, Constant(None)] if function in (operator.is_, operator.is_not):
            return [frozenset({(IS_NONE,)})]
        case [_] if function in (bool, operator.truth, operator.not_):
            return [AS_A_TEST]
    return []
