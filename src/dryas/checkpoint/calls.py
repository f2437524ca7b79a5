"""A plan as the calls that the user wrote: public names, with their public arguments.

Checkpoints store digests of these, so however the nodes change, a call must stay as it is here.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from dryas.errors import InputError, MissingFileError
from dryas.operators import bulk, narrow
from dryas.operators.step import Gil
from dryas.plan import nodes
from dryas.plan.graph import inputs_as_written, nodes_of
from dryas.plan.nodes import Node, Scan


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    inputs: tuple[int, ...] = ()  # positions of earlier calls
    source: Scan | None = None


def calls_of(root: Node) -> list[Call]:
    """Each after its inputs."""
    calls: dict[object, tuple[int, Call]] = {}
    positions: dict[Node, int] = {}
    for node in nodes_of(root, inputs_as_written):
        inputs = tuple(positions[each] for each in inputs_as_written(node))
        if is_no_call(node):
            positions[node] = inputs[0]
            continue
        call = _of_scan(node) if isinstance(node, Scan) else call_of(node)._replace(inputs=inputs)
        # Once, though a cache may have made a copy of its node.
        same = call.name, call.inputs, call.source, *map(id, call.arguments.values())
        positions[node] = calls.setdefault(same, (len(calls), call))[0]
    return [call for _, call in calls.values()]


def is_no_call(node: Node) -> bool:
    """Whether it only keeps or saves records."""
    keepers = nodes.Cache, nodes.FormerInput, nodes.Observe, nodes.Write, nodes.StandIn
    return isinstance(node, keepers) or (isinstance(node, nodes.Restored) and not node.partitioning)


def call_of(node: Node) -> Call:
    match node:
        case nodes.Map(_, step):
            threads = step.threads if isinstance(step, narrow.ThreadedMap) else 1
            return _call("map", f=step.functions[0].call, threads=threads)
        case nodes.Filter(_, step):
            return _call("filter", keep=step.functions[0].call)
        case nodes.FlatMap(_, step):
            return _call("flat_map", f=step.functions[0].call)
        case nodes.TryMap(_, step):
            f, timeout = step.isolated.function, step.isolated.timeout
            return _call("try_map", f=f, retries=step.retries, timeout=timeout)
        case nodes.Pipe(_, step):
            return _call("pipe", argv=step.argv, exit_codes=step.exit_codes)
        case nodes.MapWhole(_, step):
            return _call("map_whole", f=step.function)
        case nodes.MapInBulk(_, bulk.MapPartitions() | bulk.MapBatches() as step):
            given = {"f": step.function, "releases_gil": step.gil is Gil.RELEASED}
            if isinstance(step, bulk.MapBatches):
                return Call("map_batches", given)
            return _call("map_partitions", **given, has_effects=step.has_effects)
        case nodes.Enumerate() | nodes.Zip() | nodes.Concat() | nodes.Cross():
            return _call(type(node).__name__.lower())
        case nodes.Intersect() | nodes.Difference():
            return _call(type(node).__name__.lower())
        case nodes.Limit(_, count):
            return _call("limit", n=count)
        case nodes.TakeWhile(_, test):
            return _call("take_while", keep=test.call)
        case nodes.Skip(_, count):
            return _call("skip", n=count)
        case nodes.SkipWhile(_, test):
            return _call("skip_while", drop=test.call)
        case nodes.Sample(_, fraction, seed):
            return _call("sample", fraction=fraction, seed=seed)
        case nodes.SlidingWindow(_, size):
            return _call("sliding_window", size=size)
        case nodes.Resplit(_, count):
            return _call("split afresh", partitions=count)
        case nodes.Sort(_, key, reverse):
            return _call("sort_by", key=key.call, reverse=reverse)
        case nodes.GroupBy(_, key, strategy):
            return _call("group_by", key=key.call, strategy=strategy)
        case nodes.AggregateBy(_, key, strategy, aggregator):
            return _call("aggregate_by", key=key.call, aggregator=aggregator, strategy=strategy)
        case nodes.Join(_, _, key, other_key, as_lists=True):
            return _call("group_join", key=key.call, other_key=other_key.call)
        case nodes.Join(_, _, key, other_key, how):
            return _call("join", key=key.call, other_key=other_key.call, how=how)
        case nodes.Distinct():
            return _call("distinct", key=node.key and node.key.call)
        case nodes.HashPartition(_, key, count):
            return _call("hash_partition", key=key.call, n=count)
        case nodes.RangePartition(_, key, count):
            return _call("range_partition", key=key.call, n=count)
        case nodes.PartitionBy(_, index, count):
            return _call("partition_by", index=index.call, n=count)
        case nodes.AssumePartitioned(_, key):
            return _call("assume_partitioned", key=key.call)
        case nodes.Restored(_, partitioning):
            return _call("as stored", partitioning=partitioning)
    raise InputError(f"a checkpoint cannot compare a {type(node).__name__}; give a checkpoint_key=")


def _of_scan(scan: Scan) -> Call:
    name = scan.label.partition("(")[0]
    with suppress(MissingFileError):  # a cache may still hold its records
        scan = scan.current()
    return Call(name, {}, source=scan)


def _call(name: str, /, **arguments: Any) -> Call:
    return Call(name, arguments)
