"""Keeps the number of an exchange's bundles near that of its tasks, and not near its square.

A producer sorts its shares into a few buckets, each for a run of consumers. A bucket that is too
much for one task goes through relays, each of which takes some of its bundles and sorts their
shares into finer buckets. Shares keep their order throughout.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from dryas.engines.futures.dispatch import Finished
from dryas.engines.futures.task_graph import Bucket, Ref, Sent, common

MOST_AT_ONCE = 64  # buckets, where one level is enough
FAN_OUT = 32  # and at each level, where it is not
_MOST_RELAYED = 256  # bundles that one relay takes


class Relay(NamedTuple):
    consumers: range  # of its bucket
    bundles: list[Ref]
    consumer_runs: list[range]


def fan_out(tasks: int) -> int:
    """How many buckets to make now, on the way to one for each of these tasks."""
    if tasks <= MOST_AT_ONCE:
        return tasks
    levels = math.ceil(math.log2(tasks) / math.log2(FAN_OUT))
    return math.ceil(math.pow(tasks, 1 / levels))


def relays_for(sent: Sent, runs: list[range], most_bytes: int) -> list[Relay]:
    """Those that would leave no bucket with shares for more than one of the runs."""
    pieces: dict[range, list[range]] = {bucket.consumers: [] for bucket in sent.buckets}
    for run in runs:
        for whole in (bucket.consumers for bucket in sent.overlapping(run)):
            pieces[whole].append(common(run, whole))
    return [
        Relay(bucket.consumers, bundles, pieces[bucket.consumers])
        for bucket in sent.buckets
        if len(pieces[bucket.consumers]) > 1
        for bundles in _in_groups(bucket, most_bytes)
    ]


def buckets_of(consumer_runs: list[range], tasks: Iterable[Finished]) -> list[Bucket]:
    buckets = [Bucket(run, [], []) for run in consumer_runs]
    for task in tasks:
        for bucket, bundle, size in zip(buckets, task.bundles, task.report.sizes, strict=True):
            if size:
                bucket.bundles.append(bundle)
                bucket.sizes.append(size)
    return buckets


def replace_buckets(sent: Sent, relays: list[Relay], tasks: list[Finished]) -> None:
    finer: dict[range, list[Bucket]] = {}
    for old, pairs in groupby(zip(relays, tasks, strict=True), lambda pair: pair[0].consumers):
        own_relays, own_tasks = zip(*pairs, strict=True)
        finer[old] = buckets_of(own_relays[0].consumer_runs, own_tasks)
    sent.buckets = [new for old in sent.buckets for new in finer.get(old.consumers, [old])]


def _in_groups(bucket: Bucket, most_bytes: int) -> Iterator[list[Ref]]:
    group: list[Ref] = []
    held = 0
    for bundle, size in zip(bucket.bundles, bucket.sizes, strict=True):
        if group and (held + size > most_bytes or len(group) == _MOST_RELAYED):
            yield group
            group, held = [], 0
        group.append(bundle)
        held += size
    if group:
        yield group
