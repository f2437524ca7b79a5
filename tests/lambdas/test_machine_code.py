"""When a query's function passes from Python to machine code, and what is then left to Python."""

import itertools
import pprint
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from collections import Counter

import numpy as np
import pytest

import dryas
from dryas.columns.kinds import Numbers
from dryas.compiler.library import arrays
from dryas.lambdas.fused import FusedCode
from dryas.lambdas.native import Native
from dryas.lambdas.tempo import Tempo
from dryas.report.run import read_log
from tests.lambdas.comparing import calls_during, outcome_of
from tests.programs import python, script

COLLATZ = """
def step(n):
    steps = 0
    while n > 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    return steps
"""
collatz = script(COLLATZ)


def digits(n):
    while n:
        yield n % 10
        n //= 10


def doubled(n):
    for _ in range(2):
        n *= 2
    return n


def lambdas_in(path):
    stages = read_log(path / "run.events.jsonl").stages.values()
    return [each for stage in stages for each in stage.lambdas]


def test_a_short_query_never_loads_the_compiler():
    source = "import time; time.perf_counter = time.process_time\n"  # a busy machine's waits aside
    source += f"import dryas, sys{COLLATZ}print(dryas.range(300).map(step).sum(), end=' ')\n"
    source += "print({'llvmlite', 'dryas.compiler.passes'} & set(sys.modules))"
    assert python(source) == f"{sum(map(collatz, range(300)))} set()\n"


def test_a_long_query_passes_to_machine_code_and_gives_the_same(tmp_path):
    function = script(f"\n\n{COLLATZ}")  # which no other test has compiled
    with dryas.engine("serial", report=tmp_path / "run.html"):
        results = dryas.range(2_000_000).map(function).collect()
    assert results[:9000] + results[::997] == [
        *map(collatz, [*range(9000), *range(0, 2_000_000, 997)])
    ]
    assert 1_500_000 < lambdas_in(tmp_path)[0].compiled < 2_000_000


@pytest.mark.parametrize("record", [(2 * 10**8,), [2 * 10**8]])
def test_machine_code_overtakes_one_long_call(record, tmp_path):
    def total(counts):
        found = 0
        for i in range(counts[0]):
            found += i & 1
        return found

    with dryas.engine("serial", report=tmp_path / "run.html"):
        assert dryas.from_iterable([record]).map(total).collect() == [10**8]
    assert lambdas_in(tmp_path)[0].compiled == 1


def test_a_generator_is_timed_as_it_is_read_and_so_compiles(tmp_path):
    def squares_modulo(n):
        for each in range(2000):
            if each * each % 1999 == n % 1999:
                yield each

    with dryas.engine("serial", report=tmp_path / "run.html"):
        assert dryas.range(1999 * 30).flat_map(squares_modulo).count() == 2000 * 30
    assert lambdas_in(tmp_path)[0].compiled > 30_000


def test_a_call_that_is_filling_a_table_is_not_abandoned():
    function = script("""
        table = None

        def fill():
            global table
            table = [0] * 4
            for n in range(8_000_000):
                table[n & 3] += 1

        def step(n):
            if table is None:
                fill()
            return sum(table[n & 3] for _ in range(9))
    """)
    with dryas.engine("serial"):
        assert dryas.range(5000).map(function).collect() == [18_000_000] * 5000


def test_a_long_call_with_an_effect_is_not_abandoned(capsys):
    def noisy(count):
        print("begun", end=" ")
        started = time.monotonic()
        while time.monotonic() < started + 1:
            count += 0
        print("ended", end="")
        return count

    with dryas.engine("serial"):
        assert dryas.from_iterable([7]).map(noisy).collect() == [7]
    assert capsys.readouterr().out == "begun ended"


def test_a_long_call_that_changes_its_record_is_not_abandoned():
    def drained(items):
        count = 0
        while items:
            count += items.pop()
        for _ in range(20_000_000):
            count += 0
        return count

    with dryas.engine("serial"):
        assert dryas.from_iterable([[1, 2, 3]]).map(drained).collect() == [6]


@pytest.mark.usefixtures("compiling_at_once")
class TestOnceCompiled:
    @pytest.mark.parametrize("every", [1, 2, 50, 700, 5000])
    def test_python_gets_only_the_records_that_fall(self, every):
        values = [2**62 if n % every == 0 else n for n in range(5000)]
        query = dryas.from_partitions([values]).map(doubled)
        outcome, calls = calls_during(query.collect, doubled)
        assert (outcome.text, calls) == (repr([4 * n for n in values]), values.count(2**62))

    def test_the_report_counts_them_and_says_why(self, tmp_path):
        with dryas.engine("local", workers=2, isolate=True, report=tmp_path / "run.html"):
            dryas.from_iterable([1, 2**62, 3] * 400, partitions=3).map(doubled).count()
        (function,) = lambdas_in(tmp_path)
        ((reason, count),) = function.fallen.items()
        assert (function.compiled, count) == (800, 400)
        assert reason.startswith(f"line {doubled.__code__.co_firstlineno + 2}: it applies *=")
        assert "400 fell back to Python" in (tmp_path / "run.html").read_text()

    def test_the_first_error_in_input_order_wins(self):
        def inverse(n):
            return sum(1 // (n - 700) for _ in "a")

        query = dryas.range(1000, partitions=1).map(inverse).map(lambda x: x)
        with pytest.raises(ZeroDivisionError) as caught:
            query.collect()
        assert "on record 700" in caught.value.__notes__[0]
        assert query.take(3) == [-1, -1, -1]

    def test_a_reader_that_stops_early_never_meets_an_endless_record(self):
        def endless(n):
            while n == 5:
                pass
            return n

        with dryas.engine("serial"):
            numbers = dryas.range(900, partitions=1)
            assert numbers.map(endless).take(2) == [0, 1]
            assert numbers.flat_map(lambda n: itertools.count(n)).take(3) == [0, 1, 2]

    def test_a_record_that_its_generator_will_change_is_read_in_time(self):
        def windows(records):
            window = [0]
            for window[0] in records:
                yield window

        def total(window):
            return sum(each for each in window)

        query = dryas.range(500, partitions=1).map_partitions(windows).map(total)
        assert query.collect() == list(range(500))

    def test_a_table_that_an_earlier_step_fills_is_seen(self):
        table = {-1: 0}

        def noted(n):
            table[n] = 2 * n
            return n

        def looked_up(n):
            return sum(table.get(n, -1) for _ in "a")

        with dryas.engine("serial"):
            results = dryas.range(3000, partitions=2).map(noted).map(looked_up).collect()
        assert results == list(range(0, 6000, 2))

    def test_captured_values_are_parameters(self):
        def scaled(factor):
            return lambda n: sum(factor * each for each in range(n))

        with dryas.engine("serial"):
            totals = [dryas.range(5).map(scaled(each)).sum() for each in (1, 2, 0.5, 3)]
        assert repr(totals) == "[10, 20, 5.0, 30]"

    @pytest.mark.parametrize(
        "work",
        [
            lambda q, f: q.map(f).collect(),
            lambda q, f: q.map(f, threads=2).collect(),
            lambda q, f: q.filter(f).collect(),
            lambda q, f: q.take_while(lambda n: f(n) < 100).collect(),
            lambda q, f: q.skip_while(lambda n: f(n) < 100).collect(),
            lambda q, f: q.sort_by(f).collect(),
            lambda q, f: q.distinct(f).collect(),
            lambda q, f: q.max(key=f),
            lambda q, f: q.sum(f),
            lambda q, f: q.group_by(f).map(lambda g: (g.key, list(g))).collect(),
            lambda q, f: q.group_by(lambda n: n % 3).map(lambda g: g.max(f, key=f)).collect(),
            lambda q, f: q.join(q.limit(9), f).collect(),
            lambda q, f: q.hash_partition(f, 3).collect(),
            lambda q, f: q.flat_map(lambda n: digits(f(n))).collect(),
        ],
    )
    def test_every_operators_function_compiles(self, work, monkeypatch):
        numbers = dryas.range(900, partitions=2)
        compiled, calls = calls_during(lambda: work(numbers, collatz), collatz)
        monkeypatch.setenv("DRYAS_COMPILE", "0")
        assert (compiled, compiled.raised) == (outcome_of(lambda: work(numbers, collatz)), False)
        assert calls < 100  # to plan a sort or a join, the driver looks at a few keys

    def test_try_map_compiles_and_its_timeout_ends_an_endless_loop(self):
        def total(count):
            found = 0
            while found != count:
                found = (found + 1) % 10**10
            return found

        done, stopped = dryas.from_partitions([[2 * 10**8, -1]]).try_map(total, timeout=4).collect()
        assert (done, type(stopped.error)) == (2 * 10**8, TimeoutError)

    def test_reduce_compiles_and_goes_on_past_64_bits(self):
        def add(a, b):
            return a + b

        assert calls_during(lambda: dryas.range(900, partitions=1).reduce(add), add)[1] == 0
        values = [2**60] * 20 + [1, 0.5]
        assert dryas.from_partitions([values]).reduce(add) == sum(values)

    def test_an_aggregator_compiles(self):
        def add(counts, word):
            for letter in word:
                counts[letter] += 1
            return counts

        words = [f"{n:x}" for n in range(900)]
        letters = dryas.Aggregator(Counter, add, lambda a, b: a + b)
        query = dryas.from_iterable(words, partitions=2)
        outcome, calls = calls_during(lambda: query.aggregate(letters), add)
        assert (outcome.text, calls) == (repr(Counter("".join(words))), 0)
        by_length = query.aggregate_by(len, letters)
        expected = {n: Counter("".join(w for w in words if len(w) == n)) for n in (1, 2, 3)}
        assert (dict(by_length), calls_during(by_length.collect, add)[1]) == (expected, 0)

    def test_a_fold_blames_the_record_on_which_it_raises(self):
        inverses = dryas.Aggregator(float, lambda s, n: s + 1 / (n - 300), float.__add__)
        numbers = dryas.range(900, partitions=1)
        for query in (
            lambda: numbers.aggregate(inverses),
            numbers.aggregate_by(bool, inverses).count,
        ):
            with pytest.raises(ZeroDivisionError) as caught:
                query()
            assert "on record 300" in caught.value.__notes__[0]

    def test_a_state_that_holds_one_list_twice_keeps_it_so(self):
        def add(rows, n):
            rows[n % 2][0] += 1
            return rows

        twice = dryas.Aggregator(lambda: [[0]] * 2, add, max)
        assert dryas.range(900, partitions=1).aggregate(twice) == [[900], [900]]

    def test_machine_code_releases_the_gil(self):
        def spin(count):
            found = 1
            for _ in range(count):
                found = found * 3 % 1009
            return found

        query, beats, stop = dryas.from_iterable([10**8]).map(spin), [], threading.Event()
        dryas.from_iterable([1]).map(spin).collect()

        def beat():
            while not stop.wait(0.001):
                beats.append(sys._current_frames()[threading.main_thread().ident].f_code.co_name)

        (thread := threading.Thread(target=beat)).start()
        with dryas.engine("serial"):
            assert query.collect() == [pow(3, 10**8, 1009)]
        stop.set()
        thread.join()
        assert Counter(beats).most_common(1)[0][0] == "run"  # and not the calls back to Python


def test_a_compiled_stage_gets_threads_and_no_processes(compiling_at_once, tmp_path):
    source = f"import dryas{COLLATZ}with dryas.engine('local', workers=2, report='run.html'):\n"
    python(f"{source}    dryas.range(5_000_000).map(step).map(lambda n: n + 1).sum()", cwd=tmp_path)
    assert lambdas_in(tmp_path)[0].compiled > 4_000_000
    workers = {task.worker for task in read_log(tmp_path / "run.events.jsonl").tasks}
    assert [worker.split()[0] for worker in workers] == ["thread", "thread"]


def test_ctrl_c_stops_endless_machine_code_on_every_thread():
    source = """
        import dryas, os, time
        def endless(n):
            while n >= 0:
                n = (n + 1) % 7
            return n
        os.environ["DRYAS_COMPILE"] = "always"
        with dryas.engine("local", workers=2):
            dryas.from_iterable([-1]).map(endless).collect()
            try:
                print(flush=True)
                dryas.range(4).map(endless).collect()
            except KeyboardInterrupt:
                time.sleep(0.5)
                used = time.process_time()
                time.sleep(0.5)
                print("idle" if time.process_time() < used + 0.05 else "busy")
    """
    command = [sys.executable, "-c", textwrap.dedent(source)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "idle\n"


@pytest.mark.parametrize("function", ["template + str(x)", "''.join([template for _ in 'a'])"])
def test_wide_results_stay_within_the_memory_limit(function):
    source = f"""
        import dryas, tracemalloc, pyarrow
        template = "x" * 5000
        with dryas.engine("serial", memory="50MB"):
            lengths = dryas.range(60_000, partitions=1).map(lambda x: {function}).map(len)
            lengths.take(1)
            tracemalloc.start()
            assert lengths.sum() >= 300_000_000
        print(tracemalloc.get_traced_memory()[1] + pyarrow.default_memory_pool().max_memory())
    """
    assert int(python(source, DRYAS_COMPILE="always")) < 60e6


def test_an_unknown_python_gets_one_warning_and_the_same_results():
    source = f"""
import dryas, warnings
from dryas.compiler import bytecode
bytecode.IS_KNOWN = False{COLLATZ}
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print([dryas.range(9).map(step).map(lambda n: n + 1).sum() for _ in "ab"], len(caught))
print(caught[0].message)
"""
    total = sum(map(collatz, range(9))) + 9
    assert re.match(rf"\[{total}, {total}\] 1\n.*CPython 3.11 to 3.15", python(source))


@pytest.mark.parametrize("is_typed", [True, False])
def test_explain_names_the_line_and_the_construct(is_typed, monkeypatch):
    # Ray replaces `print` in this way. The user still knows it by that name.
    monkeypatch.setattr("builtins.print", pprint.pprint)
    names = script(
        """import shlex, re
def parsed(line):
    return shlex.split(line)
def mostly(line):
    try:
        return int(re.findall("[0-9]+", line)[0])
    except IndexError:
        print(line)
def outer(line):
    return [parsed(line), 1]
""",
        name=None,
    )
    lines = dryas.from_iterable(["1"])
    lines = lines if is_typed else lines.map_partitions(list)
    verdicts = [
        lines.map(names[name]).explain().splitlines()[-1].partition(": ")[2]
        for name in ("parsed", "mostly", "outer")
    ]
    python = "python (line 3: it calls shlex.split())"
    assert verdicts == [python, "compiled (but not line 8: it calls print())", python]


@pytest.mark.skipif(not arrays.IS_KNOWN, reason="this NumPy is left to Python")
def test_explain_knows_that_a_ufunc_compiles_though_the_types_are_unknown():
    untyped = dryas.from_iterable([1.0]).map_partitions(list)
    assert untyped.map(lambda x: [np.exp(x) for _ in range(2)]).explain().endswith(": compiled")


def test_small_partitions_that_are_computed_together_give_the_same(compiling_at_once, tmp_path):
    numbers, expected = dryas.from_iterable(list(range(3000))), list(map(collatz, range(3000)))
    with dryas.engine("local", workers=2, report=tmp_path / "run.html"):
        steps = numbers.map(collatz)
        assert (steps.collect(), steps.sum(), steps.max()) == (expected, sum(expected), 216)
        groups = numbers.group_by(collatz).map(lambda g: (g.key, list(g))).collect()
        ordered = list(steps.sort_by(lambda x: -x).partitions())
        assert list(map(len, steps.partitions())) == list(map(len, numbers.partitions()))
        with pytest.raises(ZeroDivisionError) as caught:
            numbers.map(lambda n: 1 / (collatz(n) - 216)).collect()
    assert max(task.partitions for task in read_log(tmp_path / "run.events.jsonl").tasks) > 1
    assert "partition 249, on record 2919" in caught.value.__notes__[0]
    with dryas.engine("serial"):
        assert groups == numbers.group_by(collatz).map(lambda g: (g.key, list(g))).collect()
        assert ordered == list(steps.sort_by(lambda x: -x).partitions())


def test_one_pause_while_results_are_sampled_does_not_set_machine_code_back():
    class Pausing(Numbers):
        def take(self, rows):
            return Pausing(self.array[rows])

        def __iter__(self):
            while len(self) > 1 and pauses and time.thread_time() < pauses[0]:
                pass
            del pauses[: len(self) > 1]
            return super().__iter__()

    tempo, pauses = Tempo(), [time.thread_time() + 0.05]
    tempo.timed(0.1, 1000)
    tempo.charge_for(Pausing(np.arange(10_000)))
    tempo.ran_compiled(0.01, 10_000)
    assert not pauses
    assert not tempo.is_losing


@pytest.mark.parametrize(("key", "is_charged"), [(lambda digit: digit, False), (collatz, True)])
def test_results_that_arrays_read_are_not_charged_for_as_objects(key, is_charged, monkeypatch):
    charged = []
    monkeypatch.delenv("DRYAS_COMPILE", raising=False)
    monkeypatch.setattr(Native, "is_due", lambda self, *_: self.flattens)
    monkeypatch.setattr(FusedCode, "is_due", lambda *_: False)
    monkeypatch.setattr(Tempo, "repays", lambda *_: True)
    monkeypatch.setattr(Tempo, "charge_for", lambda _, results: charged.append(results))
    with dryas.engine("serial"):
        query = dryas.from_iterable(range(5000)).flat_map(digits).map(key)
        assert query.collect() == [key(each) for n in range(5000) for each in digits(n)]
    assert bool(charged) == is_charged
