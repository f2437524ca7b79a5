"""What an engine runs: stages of pure functions, joined by three kinds of edge."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

Part = TypeVar("Part")


class Output(NamedTuple):
    """One partition's value, and how much was read to make it."""

    value: Any
    records: int
    nbytes: int


# (partition, for each edge the values that it delivers) -> output. It may be called twice.
StageFunction: TypeAlias = Callable[[int, Sequence[Sequence[Any]]], Output]


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    partitions: int
    function: StageFunction
    edges: tuple[Edge, ...]
    releases_gil: bool = False
    splits: int = 0  # the consumers of the exchange that it feeds; a value is {consumer: share}
    # If it only expects to release the GIL: whether its tasks in this process have held it instead.
    holds_gil_after_all: Callable[[], bool] | None = None
    has_effects: bool = False  # outside dryas, so no two attempts at a task may run at once
    # If it holds the GIL at first: whether its tasks in this process no longer do; None, if they
    # are about to find out.
    releases_gil_after_all: Callable[[], bool | None] | None = None
    # Its readers cannot tell if one partition takes over the next ones' input. Any edge but the
    # first is a broadcast.
    any_split: bool = False
    nbytes: int = 0  # roughly, of what its `Given` values are or point to; 0 if that is not known


@dataclass(frozen=True, eq=False)
class Given:
    """Values that start in the driver, one a partition."""

    values: Sequence[Any]


@dataclass(frozen=True, eq=False)
class Handle:
    """Partitions that an earlier job left with its engine. They go when this is garbage."""

    parts: Any  # the engine's own references
    made_by: str = ""  # the stage's name


Producer: TypeAlias = Stage | Given | Handle
Source = Producer  # as an engine plug-in for 0.1.0 knows it


@dataclass(frozen=True)
class Narrow:
    """Consumer i reads the producer partitions `reads[i]`; by default, partition i."""

    source: Producer
    reads: Sequence[Sequence[int]] | None = None

    def pick(self, parts: Sequence[Part], consumer: int) -> Sequence[Part]:
        if self.reads is None:
            return (parts[consumer],)
        return [parts[producer] for producer in self.reads[consumer]]


@dataclass(frozen=True)
class Broadcast:
    """Every consumer reads every producer partition."""

    source: Producer

    def pick(self, parts: Sequence[Part], consumer: int) -> Sequence[Part]:
        return parts


@dataclass(frozen=True)
class Exchange:
    """Consumer i reads share i of each producer partition that has one."""

    source: Stage

    def pick(self, parts: Sequence[dict[int, Part]], consumer: int) -> Sequence[Part]:
        return [shares[consumer] for shares in parts if consumer in shares]


Edge: TypeAlias = Narrow | Broadcast | Exchange


@dataclass(frozen=True)
class Job:
    """A stage whose values are wanted, with all the stages behind it."""

    result: Stage
    lazy: bool = False  # the reader may stop early or read slowly, so do not run far ahead of it

    def stages(self) -> list[Stage]:
        """Each stage once, producers before their consumers, the result last."""
        return in_dependency_order(self.result, _producers)


def _producers(stage: Stage) -> list[Stage]:
    return [edge.source for edge in stage.edges if isinstance(edge.source, Stage)]


def in_dependency_order(root: Part, inputs: Callable[[Part], Sequence[Part]]) -> list[Part]:
    """Sort the graph behind `root`, without recursion: loops build very deep graphs."""
    order: list[Part] = []
    seen = {root}
    path: list[tuple[Part, Iterator[Part]]] = [(root, iter(inputs(root)))]
    while path:
        for vertex in path[-1][1]:
            if vertex not in seen:
                seen.add(vertex)
                path.append((vertex, iter(inputs(vertex))))
                break
        else:
            order.append(path.pop()[0])
    return order
