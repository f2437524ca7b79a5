"""Operators as 0.1.0 held them, which is what its checkpoints have digests of."""

from enum import Enum
from typing import Any

from dryas.checkpoint.calls import call_of, is_no_call
from dryas.compiler.ir import Method
from dryas.lambdas.translate import tree_of
from dryas.lambdas.tree import Tree
from dryas.plan.graph import inputs_as_written, over, rebuilt
from dryas.plan.nodes import MapWhole, Node, Scan, Sort, StandIn, Top
from dryas.plan.rewrites.partial_aggregate import partial_aggregate
from dryas.plan.rewrites.sets_as_groups import sets_as_groups
from dryas.plan.rewrites.top_k import top_k


class Former:
    """One of 0.1.0's objects, by its class; without attributes, a function or a class."""

    def __init__(self, name: str, /, **attributes: Any) -> None:
        self.name, self.attributes = name, attributes


class FormerPartial:
    def __init__(self, function: Former, *arguments: Any) -> None:
        self.parts = function, arguments, dict[str, Any]()


class FormerRequest(tuple[Any, ...]):
    _fields = "name", "f", "key"


class _Gil(Enum):
    HELD = "Python code runs for each record"
    COMPILED = "array operations run in the function's place, unless a batch trips"
    RELEASED = "the user has said that the function releases the GIL"


_FUNCTIONS = {
    "enumerate": "enumerated",
    "zip": "zipped",
    "concat": "concatenated",
    "cross": "crossed",
    "in one partition": "in_one_partition",
    "sliding_window": "windows",
    "split afresh": "resplit",
    **{name: name for name in ("truth", "flatten", "map_on_threads", "Gil")},
}


class FormerOperators:
    """What was one object then is one here, since a digest took in each only once."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[Any, Any]] = {}
        self._nodes: dict[Node, Node] = {}
        self._functions = {name: Former(former) for name, former in _FUNCTIONS.items()}
        cls = {"__objclass__": self._functions["Gil"]}
        self._held, _, self._released = (Former("Gil", **vars(each) | cls) for each in _Gil)

    def plan(self, root: Node) -> Node:
        """With the rewrites that 0.1.0 made as it built a query. Before one changes, copy it."""

        def former(node: Node, inputs: list[Node]) -> Node:
            if node not in self._nodes:
                # No rewrite saw through a cache.
                new = StandIn(inputs[0], node) if is_no_call(node) else over(node, inputs)
                self._nodes[node] = sets_as_groups(
                    top_k(partial_aggregate(new, _unless_it_reduces))
                )
            return self._nodes[node]

        return rebuilt(root, former, inputs_as_written)

    def of(self, node: Node) -> list[Any]:
        """The operators that stood for a node of that plan."""
        if isinstance(node, Scan | StandIn):
            return []
        own = self._once(vars(node).get("step", node), self._shape(node))
        return [self._functions["in one partition"], own] if isinstance(node, MapWhole) else [own]

    def _once(self, original: Any, shape: Any) -> Any:
        return self._made.setdefault(id(original), (original, shape))[1]

    def _function(self, call: Any, finish: str = "") -> Former:
        unplanned = {"obstacle": "DRYAS_COMPILE=0", "gil": self._held}
        unplanned |= {"batches_compiled": 0, "batches_tripped": 0}
        return Former("RecordFunction", call=call, **unplanned, _finish=self._functions.get(finish))

    def _shape(self, node: Any) -> Any:
        limit = node.count if isinstance(node, Top) else None
        name, given, *_ = call_of(node if limit is None else Sort(node, node.key, node.reverse))
        cls, function = name.title().replace("_", ""), self._function
        first = next(iter(given.values()), None)
        gil = self._released if given.get("releases_gil") else self._held
        # A rewrite makes another operator with the same key.
        key = self._once(node.key, function(first)) if "key" in given else None
        match name:
            case "map" if given["threads"] > 1:
                spread = FormerPartial(self._functions["map_on_threads"], given["threads"])
                return Former("ThreadedMap", functions=(function(first),), _spread=spread)
            case "map" | "filter" | "flat_map":
                finish = {"filter": "truth", "flat_map": "flatten"}.get(name, "")
                return Former(cls, functions=(function(first, finish),))
            case "try_map":
                boxed = Former("Sandboxed", _function=first, _timeout=given["timeout"])
                return Former(cls, function=boxed, retries=given["retries"])
            case "map_partitions":
                return Former(cls, function=first, gil=gil, has_effects=given["has_effects"])
            case "map_batches" | "map_whole":
                cls = "MapPartitions" if name == "map_whole" else cls
                return Former(cls, function=first, gil=gil)
            case "pipe":
                return Former(cls, _argv=first, _exit_codes=given["exit_codes"])
            case "limit" | "skip":
                return Former(cls, count=first, test=None)
            case "take_while" | "skip_while":
                cls = "Limit" if name == "take_while" else "Skip"
                return Former(cls, count=0, test=function(first, "truth"))
            case "sample":
                return Former(cls, **given)
            case "sort_by":
                return Former(cls, key=key, reverse=given["reverse"], limit=limit)
            case "group_by":
                asked = node.requests
                asked = asked and [FormerRequest((each.name, each.f, each.key)) for each in asked]
                return Former(cls, key=key, strategy=given["strategy"], requests=asked)
            case "aggregate_by":
                strategy, aggregator = given["strategy"], given["aggregator"]
                return Former(cls, key=key, strategy=strategy, aggregator=aggregator)
            case "join" | "group_join":
                how = {"how": given.get("how", "left"), "as_lists": name == "group_join"}
                return Former("Join", key=key, other_key=function(given["other_key"]), **how)
            case "hash_partition" | "range_partition":
                return Former(cls, key=key, count=given["n"])
            case "partition_by":
                return Former(cls, index=function(first), count=given["n"])
            case "assume_partitioned":
                return Former(cls, key=key)
            case "as stored":
                return Former("Placed", partitioning=first, classes={})
        known = self._functions.get(name, Former(name))  # a newer operator matches no digest
        return FormerPartial(known, first) if given else known


def _unless_it_reduces(selector: Any) -> Tree | None:
    """0.1.0 moved whole groups for `g.reduce`."""
    tree = tree_of(selector)
    return None if tree and any(e.function == Method("reduce") for e in tree.calls()) else tree
