"""A plan as the calls that the user wrote: public names, with their public arguments.

Checkpoints store digests of these, so however the nodes change, a call must stay as it is here.
"""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from dryas.errors import InputError, MissingFileError
from dryas.operators import narrow
from dryas.operators.pipe import Pipe
from dryas.operators.step import Gil
from dryas.operators.try_map import TryMap
from dryas.plan import partitionings, sequences
from dryas.plan.groupings import AggregateBy, GroupBy
from dryas.plan.joins import Join
from dryas.plan.nodes import Compound, Node, Source, Transform, inputs_as_written
from dryas.plan.placements import Placed
from dryas.runtime.job import in_dependency_order

_WITHOUT_ARGUMENTS = {
    sequences.enumerated: "enumerate",
    sequences.zipped: "zip",
    sequences.concatenated: "concat",
    sequences.crossed: "cross",
    sequences.in_one_partition: "in one partition",
}


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    inputs: tuple[int, ...] = ()  # positions of earlier calls
    source: Source | None = None


def calls_of(root: Node) -> list[Call]:
    """Each after its inputs. A cache is no call, since it changes no record."""
    calls: list[Call] = []
    positions: dict[Node, int] = {}
    added: dict[Hashable, int] = {}

    def add(call: Call) -> int:
        """Once, though a rewrite may have made two nodes of it."""
        same = call.name, call.inputs, call.source, *map(id, call.arguments.values())
        if added.setdefault(same, len(calls)) == len(calls):
            calls.append(call)
        return added[same]

    for node in in_dependency_order(root, inputs_as_written):
        inputs = tuple(positions[each] for each in inputs_as_written(node))
        if isinstance(node, Source):
            positions[node] = add(Call(node.label.partition("(")[0], {}, source=_current(node)))
        elif (operator := operator_of(node)) is None:
            positions[node] = inputs[0]
        else:
            positions[node] = add(_as_one(call_of(operator)._replace(inputs=inputs), calls))
            if isinstance(operator, partitionings.SortBy) and operator.limit is not None:
                positions[node] = add(Call("limit", {"n": operator.limit}, (positions[node],)))
    used = in_dependency_order(positions[root], lambda position: calls[position].inputs)
    renumbered = {old: new for new, old in enumerate(used)}
    return [
        calls[old]._replace(inputs=tuple(renumbered[each] for each in calls[old].inputs))
        for old in used
    ]


def operator_of(node: Node) -> Any:
    """None for a node that only holds records."""
    if isinstance(node, Compound) and not getattr(node.build, "only_saves", False):
        return node.build
    return node.step if isinstance(node, Transform) else None


def call_of(operator: Any) -> Call:
    match operator:
        case narrow.Map():
            threads = operator.threads if isinstance(operator, narrow.ThreadedMap) else 1
            return _call("map", f=operator.functions[0].call, threads=threads)
        case narrow.Filter():
            return _call("filter", keep=operator.functions[0].call)
        case narrow.FlatMap():
            return _call("flat_map", f=operator.functions[0].call)
        case TryMap():
            options = {"retries": operator.retries, "timeout": operator.timeout}
            return _call("try_map", f=operator.function, **options)
        case narrow.MapPartitions() if operator.label.startswith("map_whole("):
            return _call("map_whole", f=operator.function)
        case narrow.MapPartitions():
            hints = {"releases_gil": operator.gil is Gil.RELEASED}
            hints["has_effects"] = operator.has_effects
            return _call("map_partitions", f=operator.function, **hints)
        case narrow.MapBatches():
            releases_gil = operator.gil is Gil.RELEASED
            return _call("map_batches", f=operator.function, releases_gil=releases_gil)
        case Pipe():
            return _call("pipe", argv=operator.argv, exit_codes=operator.exit_codes)
        case sequences.Limit(count, None):
            return _call("limit", n=count)
        case sequences.Limit(_, test) if test:
            return _call("take_while", keep=test.call)
        case sequences.Skip(count, None):
            return _call("skip", n=count)
        case sequences.Skip(_, test) if test:
            return _call("skip_while", drop=test.call)
        case sequences.Sample(fraction, seed):
            return _call("sample", fraction=fraction, seed=seed)
        case partial(func=sequences.windows):
            return _call("sliding_window", size=operator.args[0])
        case partial(func=sequences.resplit):
            return _call("split afresh", partitions=operator.args[0])
        case partitionings.SortBy(key, reverse):
            return _call("sort_by", key=key.call, reverse=reverse)
        case GroupBy(key, strategy):
            return _call("group_by", key=key.call, strategy=strategy)
        case AggregateBy(key, strategy, aggregator):
            return _call("aggregate_by", key=key.call, aggregator=aggregator, strategy=strategy)
        case Join(key, other_key, as_lists=True):
            return _call("group_join", key=key.call, other_key=other_key.call)
        case Join(key, other_key, how):
            return _call("join", key=key.call, other_key=other_key.call, how=how)
        case partitionings.HashPartition(key, count):
            return _call("hash_partition", key=key.call, n=count)
        case partitionings.RangePartition(key, count):
            return _call("range_partition", key=key.call, n=count)
        case partitionings.PartitionBy(index, count):
            return _call("partition_by", index=index.call, n=count)
        case partitionings.AssumePartitioned(key):
            return _call("assume_partitioned", key=key.call)
        case Placed(partitioning):
            return _call("as stored", partitioning=partitioning)
    for function, name in _WITHOUT_ARGUMENTS.items():
        if operator is function:
            return _call(name)
    raise InputError(f"a checkpoint cannot compare a {operator!r}; give a checkpoint_key=")


def _current(source: Source) -> Source:
    with suppress(MissingFileError):  # a cache may still hold its records
        return source.current()
    return source


def _call(name: str, /, **arguments: Any) -> Call:
    return Call(name, arguments)


def _as_one(call: Call, earlier: list[Call]) -> Call:
    """If this ends an operator that dryas makes of others, that operator."""

    def before(each: Call) -> Call:
        return earlier[each.inputs[0]]

    if call.name == "map_whole":
        return call._replace(inputs=before(call).inputs)
    if call.name != "map":
        return call
    last = before(call)
    if _maker(call, "f") == "distinct":
        return Call("distinct", {"key": last.arguments["key"]}, last.inputs)
    if _maker(last, "key") == "distinct":
        return Call("distinct", {"key": None}, last.inputs)
    if (name := _maker(last, "keep")) in ("intersect", "difference"):
        sides = before(before(last)).inputs
        return Call(name, {}, tuple(earlier[side].inputs[0] for side in sides))
    return call


def _maker(call: Call, parameter: str) -> str:
    """The function of dryas's in which this argument was written, if it was."""
    function = call.arguments.get(parameter)
    is_ours = str(getattr(function, "__module__", "")).startswith("dryas.")
    return getattr(function, "__qualname__", "").partition(".<")[0] if is_ours else ""
