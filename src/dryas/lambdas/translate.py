"""From a callable to its tree. Calls to small functions are inlined, and constants are folded.

A call that cannot be seen into stays in the tree, so that the planner still learns which columns
the function reads.
"""

import dataclasses
import inspect
import operator
import types
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from dryas.columns.records import Shape, shape_of
from dryas.compiler.ir import Constant, Method, NotCompiledError, invoke
from dryas.lambdas.branches import execute
from dryas.lambdas.outline import outline
from dryas.lambdas.purity import SEE_THE_FRAME, is_plain, is_pure, may_be_shared
from dryas.lambdas.statements import Bound
from dryas.lambdas.tree import Argument, Call, If, Node, Suite, Tree
from dryas.reflection.authorship import is_own_function
from dryas.reflection.closures import closure_values

_LONGEST_RANGE = 100_000
_LOOK_UP = (operator.contains, operator.getitem, len)
_MOST_STEPS = 1000
_DEEPEST_CALL = 8
_ABSENT = object()


def tree_of(function: Callable[[Any], Any]) -> Tree | None:
    """None if the function's own code does more than compute values and branch."""
    return _translated(function, _Builder(outlines=False))


def outline_of(function: Callable[[Any], Any]) -> Tree | None:
    """Its tree, with an outline in place of each of the user's functions that has none."""
    return _translated(function, _Builder(outlines=True)) or tree_of(function)


def is_expression(tree: Tree) -> bool:
    """Whether all its calls are pure, but for those on the way to a `raise`."""
    steps = (step for suite in tree.suites() if suite.result is not None for step in suite.steps)
    return all(isinstance(step, If) or is_pure(step.function) for step in steps)


def _translated(function: Callable[[Any], Any], builder: "_Builder") -> Tree | None:
    argument = Argument()
    with suppress(NotCompiledError, RecursionError):
        if isinstance(function, types.FunctionType):
            result = builder.inline(function, [argument], ())
        else:
            result = builder.call(Constant(function), [argument], ())
        return Tree(argument, Suite(builder.steps, result))
    return None


class _Builder:
    def __init__(self, *, outlines: bool) -> None:
        self.steps: list[Call | If] = []
        self._outlines = outlines
        self._budget = _MOST_STEPS
        self._inlining: list[types.FunctionType] = []

    def emit(self, function: Any, *arguments: Node, keywords: tuple[str, ...] = ()) -> Node:
        self._budget -= 1
        if self._budget < 0:
            raise NotCompiledError("it is too long")
        values = [each.value for each in arguments if isinstance(each, Constant)]
        long_ranges = (type(value) is range and value[_LONGEST_RANGE:] for value in values)
        if function not in _LOOK_UP and any(long_ranges):
            raise NotCompiledError("it goes through a long range")  # which no record may need
        if len(values) == len(arguments) and _can_fold(function, values):
            with suppress(Exception):  # it raises again, if a record comes this way
                if may_be_shared(function, result := invoke(function, values, keywords)):
                    return Constant(result)
        self.steps.append(call := Call(function, arguments, keywords))
        return call

    def attribute(self, owner: Node, name: str) -> Node:
        if isinstance(owner, Constant) and (value := _stored(owner.value, name)) is not _ABSENT:
            return Constant(value)
        return self.emit(getattr, owner, Constant(name))

    def method(self, owner: Node, name: str) -> Node | Bound:
        if isinstance(owner, Constant) and (value := _stored(owner.value, name)) is not _ABSENT:
            return Constant(value)
        return Bound(Method(name), owner)

    def call(self, callee: Node, arguments: Sequence[Node], keywords: tuple[str, ...]) -> Node:
        if not isinstance(callee, Constant):
            return self.emit(operator.call, callee, *arguments, keywords=keywords)
        function = callee.value
        if any(function is each for each in SEE_THE_FRAME):
            raise NotCompiledError("it looks at its own variables")
        outer, self.steps = self.steps, []
        try:
            result = self._look_into(function, arguments, keywords)
        except NotCompiledError:
            result = None
        self.steps = outer + self.steps if result is not None else outer
        return result or self.emit(function, *arguments, keywords=keywords)

    def inline(
        self, function: types.FunctionType, arguments: Sequence[Node], keywords: tuple[str, ...]
    ) -> Node | None:
        if function in self._inlining or len(self._inlining) == _DEEPEST_CALL:
            raise NotCompiledError("it is recursive")
        variables = _bind(function, arguments, keywords)
        variables.update((name, Constant(value)) for name, value in closure_values(function))
        steps, count = self.steps, len(self.steps)
        self._inlining.append(function)
        try:
            return execute(function, variables, self)
        except NotCompiledError:
            if not (self._outlines and is_own_function(function)):
                raise
            self.steps = steps[:count]
            return outline(function, variables, self)
        finally:
            self._inlining.pop()

    def _look_into(
        self, function: Any, arguments: Sequence[Node], keywords: tuple[str, ...]
    ) -> Node | None:
        cls = type(function)
        if cls is types.FunctionType:
            return self.inline(function, arguments, keywords)
        if cls is types.MethodType:
            receiver = Constant(function.__self__)
            return self.call(Constant(function.__func__), [receiver, *arguments], keywords)
        if cls is partial and not set(keywords) & set(function.keywords):
            given = [*map(Constant, function.args), *arguments]
            given += map(Constant, function.keywords.values())
            return self.call(Constant(function.func), given, (*keywords, *function.keywords))
        if cls is types.BuiltinMethodType and is_plain(type(function.__self__)):  # table.get
            receiver = Constant(function.__self__)
            if function.__name__ in ("__contains__", "__getitem__"):
                return self.emit(getattr(operator, function.__name__), receiver, *arguments)
            return self.emit(Method(function.__name__), receiver, *arguments, keywords=keywords)
        if cls is types.MethodDescriptorType and function.__objclass__ is str and arguments:
            text = self.emit(str.__str__, arguments[0])  # str.count must still refuse a list
            return self.emit(Method(function.__name__), text, *arguments[1:], keywords=keywords)
        if cls in (operator.itemgetter, operator.attrgetter) and len(arguments) == 1:
            keys = function.__reduce__()[1]
            items = [self._got(cls, arguments[0], key) for key in keys]
            return items[0] if len(items) == 1 else self.emit(Shape(tuple), *items)
        if function is dict and len(keywords) == len(arguments):
            return self.emit(Shape(dict, keywords), *arguments)
        if cls is type and (shape := shape_of(function)):
            return self.emit(shape, *_fields(function, arguments, keywords))
        return None

    def _got(self, getter: type, record: Node, key: Any) -> Node:
        if getter is operator.itemgetter:
            return self.emit(operator.getitem, record, Constant(key))
        for name in key.split("."):
            record = self.attribute(record, name)
        return record


def _can_fold(function: Any, values: Sequence[Any]) -> bool:
    if function == Shape(tuple):
        return True
    return is_pure(function) and all(is_plain(type(value)) for value in values)


def _stored(owner: Any, name: str) -> Any:
    """An attribute that is only looked up, and not computed afresh at each reading."""
    cls: Any = type(owner)
    if isinstance(owner, types.ModuleType):
        return getattr(owner, name, _ABSENT)
    found = inspect.getattr_static(owner, name, _ABSENT)
    if found is _ABSENT or isinstance(cls.__getattribute__, types.FunctionType):
        return _ABSENT
    is_computed = isinstance(found, property) or (
        hasattr(found, "__get__")
        and not callable(found)
        and not isinstance(found, classmethod | types.MemberDescriptorType)
        and not isinstance(owner, tuple)
    )
    return _ABSENT if is_computed else getattr(owner, name, _ABSENT)


def _bind(
    function: types.FunctionType, arguments: Sequence[Node], keywords: tuple[str, ...]
) -> dict[str, Node]:
    code = function.__code__
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise NotCompiledError("it takes *args or **kwargs")
    if not keywords and not code.co_kwonlyargcount and len(arguments) == code.co_argcount:
        return dict(zip(code.co_varnames, arguments, strict=False))
    return _bound(inspect.signature(function, follow_wrapped=False), arguments, keywords)


def _fields(cls: type, arguments: Sequence[Node], keywords: tuple[str, ...]) -> list[Node]:
    bound = _bound(inspect.signature(cls), arguments, keywords)
    if not dataclasses.is_dataclass(cls):
        return list(bound.values())
    for each in dataclasses.fields(cls):
        has_factory = each.default_factory is not dataclasses.MISSING
        if has_factory and isinstance(bound[each.name], Constant):
            raise NotCompiledError("a field has a default factory")
    return [bound[each.name] for each in dataclasses.fields(cls)]


def _bound(
    signature: inspect.Signature, arguments: Sequence[Node], keywords: tuple[str, ...]
) -> dict[str, Node]:
    try:
        given = invoke(signature.bind, arguments, keywords).arguments
    except TypeError as error:
        raise NotCompiledError(f"its arguments do not fit: {error}") from None
    parameters = signature.parameters
    return {name: given.get(name) or Constant(each.default) for name, each in parameters.items()}
