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
    """A number of partitions, and the pure function that computes each.

    Attributes:
        name: What the progress bar and the report call it.
        partitions: How many values it makes.
        function: Takes a partition's number, and for each edge the values that it delivers. It
            returns an `Output`, and may be called twice for one partition.
        edges: Where its input comes from.
        releases_gil: Its tasks may share a process, as threads.
        splits: The number of consumers of the exchange that it feeds, or 0. If it feeds one, each
            of its values is `{consumer: share}`.
        holds_gil_after_all: If it only expects to release the GIL, this says whether its tasks in
            this process have held it instead.
        has_effects: It acts outside dryas, so no two attempts at a task may run at once.
        releases_gil_after_all: If it holds the GIL at first, this says whether its tasks in this
            process no longer do; or None, if they are about to find out.
        any_split: Its readers cannot tell if one partition takes over the next ones' input. Any
            edge but the first is then a broadcast.
        nbytes: The rough size of what its `Given` values are or point to, or 0 if that is not
            known.
    """

    name: str
    partitions: int
    function: StageFunction
    edges: tuple[Edge, ...]
    releases_gil: bool = False
    splits: int = 0
    holds_gil_after_all: Callable[[], bool] | None = None
    has_effects: bool = False
    releases_gil_after_all: Callable[[], bool | None] | None = None
    any_split: bool = False
    nbytes: int = 0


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
