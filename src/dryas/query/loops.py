"""Remembers which `iterate` calls are running, so that their static data stays resident."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dryas.plan.nodes import Cache, Node, Ticket


class RunningLoop:
    def __init__(self) -> None:
        self.static: dict[Node, Cache] = {}


running_loops: ContextVar[tuple[RunningLoop, ...]] = ContextVar("dryas loops", default=())


@contextmanager
def looping() -> Iterator[None]:
    loop = RunningLoop()
    token = running_loops.set((*running_loops.get(), loop))
    try:
        yield
    finally:
        running_loops.reset(token)
        loop.static.clear()


def resident_if_static(node: Node, built_in: tuple[RunningLoop, ...]) -> Node:
    """A node from before a running loop is cached, by the outermost such loop, until it ends."""
    for loop in running_loops.get():
        if loop not in built_in and not is_cached(node):
            if node not in loop.static:
                loop.static[node] = Cache(node, Ticket())
            return loop.static[node]
    return node


def is_cached(node: Node) -> bool:
    return isinstance(node, Cache) and node.ticket is not None
