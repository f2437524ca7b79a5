"""Any one change to a computation changes its digest, and nothing else does."""

import bz2
import dataclasses
import decimal
import gzip
import inspect
import itertools
import json
import os
import random
import sqlite3
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import dryas
from dryas.checkpoint.calls import calls_of
from dryas.checkpoint.canonical.digester import Digester
from dryas.checkpoint.computations import of_cache, of_loop
from tests.programs import python, script

PRELUDE = """
import array, bz2, cmath, collections, contextvars, datetime as dt, enum, fractions, functools, gzip
import io, logging, math, operator, pathlib, random, re, threading, types, typing, uuid, zoneinfo
from dataclasses import dataclass, field
from decimal import Decimal
import numpy as np, pandas as pd, pyarrow as pa, scipy.sparse, scipy.special, scipy.stats
import dryas

class Plain:
    def __init__(self, **names): vars(self).update(names)
    def get(self): return 1
class Slotted:
    __slots__ = ("a", "b")
    def __init__(self, **names): [setattr(self, *each) for each in names.items()]
class Child(Plain):
    def get(self): return 2
class Tagged(Decimal): pass
class Bag(set): pass
class Grid(np.ndarray): pass
@dataclass(frozen=True)
class Point:
    x: object
    seen: list = field(default_factory=list, compare=False)
class Colour(enum.Flag):
    RED = 1
    BLUE = 2
Pair = collections.namedtuple("Pair", "a b")

def tagged(value, tag):
    value.tag = tag
    return value
def ring(size):
    nodes = [[] for _ in range(size)]
    for at, node in enumerate(nodes): node.append(nodes[at - 1])
    return nodes[0]
def clique(names):
    nodes = [Plain(name=name) for name in names]
    for node in nodes: node.others = set(nodes) - {node}
    return nodes[0]
def adder(a, b): return lambda x: x * a + b
def row(**columns): return dryas.from_arrow(pa.table(columns)).first()
def coded(*values): return pa.array(values).dictionary_encode()
"""

# No two of these are the same.
VALUES = """
None; False; True; 0; 1; 0.0; -0.0; 1.0; 1j; 2**70; float("nan"); ""; "1"; b"1"; bytearray(b"1"); ...
[]; (); {}; set(); frozenset(); [1, 2]; [2, 1]; (1, 2); [[1], 2]; [[1, 2]]; [(1, 2)]; [(1,), (2,)]
["ab", "c"]; ["a", "bc"]; {1, 2}; {1, 3}; {"a", "b", "c"}; {(1, "a"), (2, "b")}; {(1, "b"), (2, "a")}
{1: 2, 3: 4}; {3: 4, 1: 2}; {1: 4, 3: 2}; {frozenset("ab"), frozenset("cd")}; {frozenset("ac"), frozenset("bd")}
{Point("a"), Point("b")}; {Point("a"), Point("c")}; {Point("a", [1]), Point("b")}; Bag("ab"); tagged(Bag("ab"), 1)
[[]] * 2; [[], []]; [([],)] * 2; [([],), ([],)]; [a := [1], b := [2], a]; [a := [1], b := [2], b]
ring(1); ring(2); ring(3); clique("abcdefghi"); clique("abcdefghj"); [Plain()] * 2; [Plain(), Plain()]
Plain(); Child(); Plain(a=1); Plain(b=1); Slotted(a=1); Slotted(b=1); Pair(1, 2); Pair(2, 1)
Colour.RED; Colour.BLUE; Colour.RED | Colour.BLUE; re.I; re.M; re.compile("a"); re.compile("a", re.I)
Decimal("1"); Decimal("1.0"); Tagged("1"); tagged(Tagged("1"), 1); fractions.Fraction(1); range(2); slice(2)
dt.datetime(2000, 1, 1); dt.datetime(2000, 1, 1, fold=1); dt.datetime(2000, 1, 1, tzinfo=dt.UTC); dt.date(2000, 1, 1)
pathlib.PurePosixPath("a"); pathlib.PurePosixPath("b"); uuid.UUID(int=1); uuid.UUID(int=2)
collections.OrderedDict(a=1); collections.Counter(a=1); collections.defaultdict(int); collections.defaultdict(list)
collections.deque([1]); collections.deque([1], 2); array.array("i", [1]); array.array("I", [1]); memoryview(b"1")
{1: 2}.keys(); {1: 2}.items(); {2: 1}.values(); types.MappingProxyType({1: 2}); types.SimpleNamespace(a=1)
io.StringIO("a"); io.StringIO("b"); iter([1, 2]); iter([2]); list[int]; list[str]; int | None; typing.Optional[str]
gzip.compress; bz2.compress; gzip.open; bz2.open; open; math.sqrt; cmath.sqrt; np.sqrt; math.pow; operator.pow; pow
np.log1p; scipy.special.log1p; np.add.reduce; np.multiply.reduce; np.add.outer; np.sum; sum; np.linalg.norm
np.frompyfunc(adder(1, 2), 1, 1); np.frompyfunc(adder(2, 1), 1, 1); np.vectorize(math.sqrt); np.vectorize(cmath.sqrt)
str.upper; bytes.upper; "a".upper; "b".upper; b"a".upper; int.__add__; float.__add__; (1).__add__; (2).__add__
dt.date.fromisoformat; dt.datetime.fromisoformat; pa.array; np.array; array.array; math; cmath; bool; np.bool
Plain().get; Child().get; super(Child, Child()).get; Plain(a=1).get; Plain.get; Child.get; Plain; Point; Colour; Pair
adder(1, 2); adder(2, 1); functools.partial(pow, 2); functools.partial(pow, exp=2); functools.partial(math.pow, 2)
operator.itemgetter(0); operator.itemgetter(1); operator.attrgetter("a"); operator.methodcaller("a")
functools.cache(adder(1, 2)); functools.cache(adder(2, 1)); functools.singledispatch(adder(1, 2)); functools.singledispatch(adder(2, 1))
functools.wraps(math.sqrt)(adder(1, 2)); functools.wraps(math.sqrt)(adder(2, 1)); functools.wraps(gzip.open)(adder(2, 1))
random.Random(1); random.Random(2); np.random.default_rng(1); np.random.default_rng(2); random.random; np.random.rand
logging.getLogger("a"); logging.getLogger("b"); threading.Lock(); threading.Event()
np.zeros(2); np.zeros(2, int); np.zeros((1, 2)); np.zeros((2, 1)); np.zeros(2, ">f8"); np.zeros(()); np.float64(0); np.float32(0)
np.eye(2); np.eye(2, order="F"); np.eye(2).view(Grid); tagged(np.eye(2).view(Grid), 1); np.arange(4)[::2]; np.arange(4)[1::2]
np.zeros(1, "M8[s]"); np.zeros(1, "M8[ms]"); np.zeros(1, "m8[s]"); np.array(["a"]); np.array([b"a"]); np.array(["a"], "T"); np.array(["b"], "T")
np.array(["a"], object); np.array([["a"]], object); np.array([1, 2], object); np.array([[1], [2]], object); np.empty((0, 2), object); np.empty((0, 3), object)
np.zeros(1, [("a", int)]); np.zeros(1, [("b", int)]); np.ones(1, [("a", int)]); np.zeros(1, [("a", object)]); np.ones(1, [("a", object)]); np.ones(1, [("a", int)])[0]
np.ones(1, "g"); np.ones(1, "g") + np.finfo("g").eps; np.ones(1, "G") * 1j; np.dtype(int); np.dtype(int, metadata={"a": 1})
np.ma.array([1, 2]); np.ma.array([1, 2], mask=[0, 1]); np.ma.array([1, 2], mask=[0, 1], fill_value=7)
pa.array([1]); pa.array([1], pa.int8()); pa.array([1, None]); pa.array([1, 0]); pa.array([1, 2])[1:]; pa.array([[1], [2]]); pa.array([[1, 2], []])
coded("a"); coded("b"); pa.table({"x": coded("a")}); pa.table({"x": coded("b")}); pa.table({"y": coded("a")}); pa.record_batch({"x": coded("a")})
pa.StructArray.from_arrays([coded("a")], ["x"]); pa.StructArray.from_arrays([coded("b")], ["x"]); pa.ListArray.from_arrays([0, 1], coded("a")); pa.ListArray.from_arrays([0, 1], coded("b"))
pa.chunked_array([[1], [2]]); pa.chunked_array([[1, 2]]); pa.scalar(1, pa.timestamp("ns")); pa.scalar(2, pa.timestamp("ns")); pa.scalar(1, pa.timestamp("ns", "UTC"))
pa.array(["a" * 20], pa.string_view()); pa.array(["a" * 19 + "b"], pa.string_view()); pa.int8(); pa.int16(); pa.py_buffer(b"1"); pa.py_buffer(b"2")
pa.table({"x": [1]}); pa.table({"x": [1]}, metadata={"a": "b"}); pa.array([Decimal("1.0")]); pa.array([Decimal("1.00")])
pd.Series([1]); pd.Series([2]); pd.Series([1], [5]); pd.Series([1], name="a"); pd.Series([1], dtype="Int64"); pd.Series([None], dtype="Int64"); pd.NA; pd.NaT
pd.Series(["a"]); pd.Series(["b"]); pd.Categorical(["a"]); pd.Categorical(["b"]); pd.Categorical(["a"], ordered=True); pd.Categorical(["a"], ["a", "b"])
pd.DataFrame({"x": [1], "y": [2]}); pd.DataFrame({"y": [1], "x": [2]}); pd.DataFrame({"x": pd.Categorical(["a"])}); pd.DataFrame({"x": pd.Categorical(["b"])})
pd.Timestamp(1); pd.Timestamp(2); pd.Timestamp(1, tz="UTC"); pd.date_range("2000", periods=2); pd.period_range("2000", periods=2, freq="D"); pd.Interval(0, 1); pd.Interval(0, 1, "left")
scipy.sparse.csr_array([[0, 1]]); scipy.sparse.csr_array([[1, 0]]); scipy.stats.norm(1); scipy.stats.norm(2); scipy.stats.expon(1)
row(x=[1]); row(y=[1]); dryas.range(2); dryas.range(3); dryas.range(2).map(abs); dryas.per_worker(int); dryas.per_worker(list)
dryas.Aggregator(int, min, max); dryas.Aggregator(int, max, min); dryas.Failure(1, KeyError()); dryas.Failure(1, OSError())
"""  # noqa: E501
EXPRESSIONS = [each for line in VALUES.strip().splitlines() for each in line.split("; ")]


def digests_of_values():
    names = script(PRELUDE, None)
    return [Digester().digest(eval(each, dict(names))).hex() for each in EXPRESSIONS]


def alike(labels, digests):
    by_digest = {}
    for label, digest in zip(labels, digests, strict=True):
        by_digest.setdefault(digest, []).append(label)
    return [each for each in by_digest.values() if len(each) > 1]


def key(query):
    return of_cache(calls_of(query._node), {}).key


def loop_key(step):
    return of_loop(0, step, None).key


def test_values_differ_from_each_other_but_not_between_processes(tmp_path):
    assert alike(EXPRESSIONS, digests_of_values()) == []
    source = f"""
        import json, sys
        sys.path.insert(0, {os.getcwd()!r})
        from {__name__} import digests_of_values
        print(json.dumps(digests_of_values()))
    """
    first, second = (json.loads(python(source, cwd=tmp_path, PYTHONHASHSEED=seed)) for seed in "12")
    assert [e for e, a, b in zip(EXPRESSIONS, first, second, strict=True) if a != b] == []


def test_any_one_change_to_a_graph_of_containers_is_seen():
    def graph(edges):
        nodes = [[], {}, [], {}, []]
        for at, (start, end) in enumerate(edges):
            target = nodes[end] if end < len(nodes) else end
            holder, value = nodes[start], (target,) if at % 3 else target
            holder.append(value) if isinstance(holder, list) else holder.update({at: value})
        return nodes

    rng = random.Random(0)
    for _ in range(300):
        edges = [(rng.randrange(5), rng.randrange(7)) for _ in range(8)]
        changed, at = list(edges), rng.randrange(8)
        changed[at] = edges[at][0], (edges[at][1] + rng.randrange(1, 7)) % 7
        first, again, other = (Digester().digest(graph(each)) for each in (edges, edges, changed))
        assert first == again != other


def test_data_may_be_deep_and_much_shared():
    def nested(leaf):
        for _ in range(5000):
            leaf = (leaf, leaf)
        return Digester().digest(leaf)

    assert nested([1]) == nested([1]) != nested([2])


def test_whether_equal_constants_are_one_object_is_incidental():
    def made():
        return "".join("ab"), tuple([1, "a"]), decimal.Decimal(1), np.float64(1)  # noqa: C409

    assert Digester().digest([made()] * 2) == Digester().digest([made(), made()])


def inc(x):
    return x + 1


def dbl(x):
    return x * 2


OTHER = dryas.range(3)
FUNCTIONS = [inc, dbl, gzip.compress, bz2.compress]
CHOICES = {
    **dict.fromkeys(["f", "keep", "drop", "key", "other_key", "index"], FUNCTIONS),
    **{name: [False, True] for name in ("releases_gil", "has_effects", "reverse")},
    **{name: [2, 3] for name in ("n", "size", "threads", "retries", "timeout", "seed")},
    **{name: [OTHER, OTHER.map(inc)] for name in ("other", "others", "sides")},
    "argv": [["cat"], ["tac"]],
    "exit_codes": [[0], [1]],
    "fraction": [0.1, 0.2],
    "strategy": ["auto", "hash", "tree"],
    "how": ["inner", "left", "outer"],
    "aggregator": [dryas.Aggregator(int, min, max), dryas.Aggregator(int, max, min)],
}
OPERATORS = {
    name: list(inspect.signature(method).parameters.values())[1:]
    for name, method in vars(dryas.Query).items()
    if name[0] != "_" and name != "cache" and method.__annotations__["return"].startswith("Query")
}


def applied(query, name, choices):
    given = [(p, CHOICES[p.name][at]) for p, at in zip(OPERATORS[name], choices, strict=True)]
    keywords = {p.name: value for p, value in given if p.kind is p.KEYWORD_ONLY}
    return getattr(query, name)(*(v for p, v in given if p.name not in keywords), **keywords)


EVERY_CALL = [
    (name, choices)
    for name, parameters in OPERATORS.items()
    for choices in itertools.product(*(range(len(CHOICES[p.name])) for p in parameters))
]


def test_every_operator_and_every_argument_of_each_counts():
    keys = [key(applied(dryas.range(4), *call)) for call in EVERY_CALL]
    assert alike(EVERY_CALL, keys) == []


def test_any_one_change_to_a_chain_of_operators_is_seen():
    def built(calls):
        query = dryas.range(4)
        for call in calls:
            query = applied(query, *call)
        return key(query)

    rng = random.Random(0)
    usable = [call for call in EVERY_CALL if call[0] != "limit"]  # two in a row may be one
    for _ in range(150):
        some = rng.sample(usable, 3)
        calls, at = rng.choices(some, k=5), rng.randrange(4)
        replaced = [*calls[:at], rng.choice(some), *calls[at + 1 :]]
        swapped = [*calls[:at], calls[at + 1], calls[at], *calls[at + 2 :]]
        for other in replaced, swapped, calls[:at] + calls[at + 1 :]:
            assert (built(other) == built(calls)) == (other == calls), (calls, other)


def test_the_shape_of_a_plan_counts_but_not_its_caches():
    a, b = dryas.range(2), dryas.range(3)
    shapes = [a.concat(b, a), a.concat(b, b), b.concat(a, a), a.concat(b.concat(a)), a.zip(b)]
    shapes += [b.zip(a), a.map(inc).zip(b), a.zip(b.map(inc)), dryas.range(2, partitions=1).zip(b)]
    assert alike(range(len(shapes)), map(key, shapes)) == []
    shared = a.map(lambda x: x + 1)
    (cached := shared.map(dbl).cache()).count()
    assert key(cached.zip(shared)) == key(shared.map(dbl).zip(shared))


@pytest.fixture
def modules(write, monkeypatch):
    write("", "own/package/__init__.py")
    write("RATE = 0", "own/package/inner.py")
    write("def rate():\n from .inner import RATE\n return RATE", "own/package/relative.py")
    write("RATE = 0", "own/namespace/inner.py")
    monkeypatch.syspath_prepend(write("RATE = 0", "own/config.py").parent)
    monkeypatch.setenv("RATE", "")
    monkeypatch.setattr(json, "RATE", 0, raising=False)
    monkeypatch.setattr("builtins.BUILT_IN_RATE", 0, raising=False)
    yield
    for name in list(sys.modules):
        if name.partition(".")[0] in ("package", "namespace", "config"):
            del sys.modules[name]


SET = "import config, sys, importlib; config.RATE = <1|2>\n"
INNER = "import package.inner as inner; inner.RATE = <1|2>; del inner\n"


@pytest.mark.parametrize(
    "program",
    [
        "step = lambda x: x + <1|1.0>",
        "step = lambda x: x + <0.0|-0.0>",
        "step = lambda x: x in {'a', <'b'|'c'>}",
        "step = lambda x: x.<real|imag>",
        "step = lambda x: [y <+|-> 1 for y in x]",
        "step = lambda <x|*x>: x",
        "step = lambda <a, b|b, a>: 1",
        "step = lambda x, <a=1, b=2|a=2, b=1>: a - b",
        "step = lambda x, *, a=<1|2>: a",
        "a, b = <1, 2|2, 1>\nstep = lambda x: a - b",
        "def make(a): return lambda: a\nf, g = map(make, <(1, 2)|(2, 1)>)\n"
        "step = lambda x: f() - g()",
        "def f(): return <1|2>\ndef g(): return f() and step\ndef step(x): return g()",
        "def step(x):\n try: x()\n except <OSError|KeyError>: pass",
        "def step(x):\n try: x()\n except OSError: pass\n"
        "step.__code__ = step.__code__.replace(<|co_exceptiontable=b''>)",
        "import functools\ndef deco(f):\n return functools.wraps(f)(lambda x: f(x) + <1|2>)\n"
        "step = deco(abs)",
        "import contextlib\n@contextlib.contextmanager\ndef step(x): yield <1|2>",
        "import numba\nstep = numba.njit(fastmath=<True|False>)(lambda x: x)",
        "import numba\nstep = numba.vectorize(lambda x: <1|2>)",
        "class A:\n @<staticmethod|classmethod>\n def f(*a): pass\nstep = A.f",
        "class A:\n __slots__ = ()\n __rate__ = <1|2>\nstep = A",
        "class A:\n @property\n def f(s): pass\n @f.setter\n def f(s, v): s.a = <1|2>\nstep = A",
        "class M(type):\n def __call__(c, x): return <1|2>\nclass step(metaclass=M): pass",
        "class A: v = 1\nclass B: v = 2\nclass step(<A, B|B, A>): pass",
        "import dataclasses as d\n@d.dataclass(order=<True|False>)\nclass step: a: int",
        "import typing\nclass step(typing.NamedTuple): a: <int|float>",
        "from <gzip|bz2> import compress\nstep = lambda x: compress(x)",
        "import <math|cmath> as m\nstep = lambda x: m.sqrt(x)",
        "A = <1|2>\nstep = lambda x: globals()['A']",
        "A = <1|2>\nstep = lambda x: eval('A')",
        "A = <1|2>\nstep = lambda frame: frame.query('a == @A')",
        "import os; os.environ['RATE'] = <'1'|'2'>\nstep = lambda x: os.environ['RATE']",
        "import os; os.environ['RATE'] = <'1'|'2'>\nget = lambda name: os.getenv(name)\n"
        "step = lambda x: get('RATE')",
        "import json; json.RATE = <1|2>\nstep = lambda x: json.RATE",
        "import builtins; builtins.BUILT_IN_RATE = <1|2>\nstep = lambda x: BUILT_IN_RATE",
        "import types; m = types.ModuleType('m'); m.A = <1|2>\nstep = lambda x: m.A",
        SET + "step = lambda x: getattr(config, x)",
        SET + "step = lambda x: vars(config)[x]",
        SET + "step = lambda x: config.__dict__[x]",
        SET + "held = [config]\nstep = lambda x: held[0].RATE",
        SET + "get = lambda module: module.RATE\nstep = lambda x: get(config)",
        SET + "step = lambda x, module=config: module.RATE",
        SET + "step = lambda x: (config if x else sys).RATE",
        SET + "step = lambda x: [config.RATE for _ in x]",
        SET + "step = lambda x: sys.modules['config'].RATE",
        SET + "name = 'config'\nstep = lambda x: importlib.import_module(name).RATE",
        SET + "from importlib import import_module as get\nstep = lambda x: get('config').RATE",
        SET + "step = lambda x: __import__('config').RATE",
        SET + "def step(x):\n import config as c\n return lambda: c.RATE",
        INNER + "import package\nstep = lambda x: package.inner.RATE",
        INNER + "def step(x):\n import package.inner\n return package.inner.RATE",
        INNER + "def step(x):\n import package.inner as inner\n return inner.RATE",
        INNER + "def step(x):\n from package import relative, inner\n return inner.RATE",
        INNER + "from package.relative import rate as step",
        "import namespace.inner as n, namespace; n.RATE = <1|2>\n"
        "step = lambda x: namespace.inner.RATE",
    ],
)
def test_any_one_change_to_a_program_is_seen_but_no_comment(modules, program):
    before, rest = program.split("<")
    (first, second), after = rest.split(">")[0].split("|"), rest.split(">")[1]
    commented = "# a comment\n\n" + (before + first + after).replace("\n", "  # another\n\n")
    sources = before + first + after, commented, before + second + after
    original, same, changed = (loop_key(script(source)) for source in sources)
    assert original == same != changed


def test_what_a_function_does_not_read_of_a_module_may_change(modules):
    source = "import config, time; config.STARTED = time.time_ns()\nstep = lambda x: config.RATE"
    assert loop_key(script(source)) == loop_key(script(source))


def test_to_have_run_changes_nothing():
    step = script(
        PRELUDE + "import numba, pickle, sys\nfast = numba.njit(lambda x: x + 1)\n"
        "cached, wide = functools.cache(adder(1, 2)), functools.singledispatch(adder(1, 2))\n"
        "def step(x):\n print(file=sys.stderr)\n Colour.RED | ~Colour.RED\n"
        " return fast(x), cached(x), wide(x), Slotted(a=1).__reduce_ex__(4), np.random.rand()"
    )
    before = loop_key(step)
    step(1)
    assert loop_key(step) == before


@contextmanager
def time_zone(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", name)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        (lambda: decimal.localcontext(prec=5), "the decimal context"),
        (lambda: decimal.localcontext(rounding=decimal.ROUND_UP), "the decimal context"),
        (lambda: decimal.localcontext(traps=[]), "the decimal context"),
        (lambda: np.errstate(divide="raise"), "numpy.seterr"),
        (lambda: np.printoptions(precision=2), "numpy.set_printoptions"),
        (lambda: time_zone("ABC-11:23"), "the time zone"),
    ],
)
def test_a_setting_of_the_process_is_refused_by_name(tmp_path, setting, named):
    def built():
        return dryas.range(2).map(inc).cache(checkpoint=tmp_path)

    early = built()
    with setting():
        with pytest.raises(dryas.InputError, match=f"{named} has changed"):
            built()
        with pytest.raises(dryas.InputError, match=f"{named} changed after the query was built"):
            early.collect()
    assert decimal.Decimal(1) / 3  # sets a flag of the context, which is no setting
    assert built().collect() == [1, 2]


@dataclasses.dataclass
class Holder:
    held: object


@pytest.mark.parametrize(
    "make",
    [lambda: sqlite3.connect(":memory:"), lambda: open(__file__), lambda: (x for x in "")],  # noqa: SIM115
)
def test_what_cannot_be_seen_is_refused_unless_there_is_a_key(tmp_path, make):
    def run(**options):
        step = lambda x: holder and x + 1  # noqa: E731
        return dryas.iterate(step, 0, max_rounds=1, checkpoint=tmp_path, **options).resumed_at

    holder = Holder(make())
    with pytest.raises(dryas.InputError, match=r"the value of 'holder'.*checkpoint_key="):
        run()
    assert [run(checkpoint_key=1), run(checkpoint_key=1)] == [0, 1]
    holder.held.close()


def test_a_module_that_is_chosen_at_run_time_is_refused():
    with pytest.raises(dryas.InputError, match="checkpoint_key="):
        loop_key(lambda name: sys.modules[name].RATE)
