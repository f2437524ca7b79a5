import os
import random
import re
import shutil
import time
import types
import warnings
from contextlib import suppress

import numpy as np
import pytest

import dryas
from tests.programs import dryas_command, python
from tests.stored import version_1

IMPORTS = "import config, enum, re, types, numpy as np, scipy.stats; from dataclasses import *"


def loop(folder, numbers=(1, 2), rate=2, initial=0.0, rounds=3, **options):
    data = dryas.from_iterable(numbers)
    return dryas.iterate(
        lambda x: x * rate + data.sum(), initial, max_rounds=rounds, checkpoint=folder, **options
    )


def test_a_higher_limit_continues_and_a_lower_is_refused(tmp_path):
    assert loop(tmp_path, rounds=30).resumed_at == 0
    assert (loop(tmp_path, rounds=30).resumed_at, (on := loop(tmp_path, rounds=40)).resumed_at) == (
        30,
        30,
    )
    assert on == loop(None, rounds=40)
    with pytest.raises(dryas.InputError, match="at round 40, past the limit of 3"):
        loop(tmp_path)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"numbers": (1, 3)}, "the input"),
        ({"rate": 2.0}, "the value of 'rate'"),
        ({"initial": 1.0}, "the initial state"),
        ({"until": lambda a, b: a == b}, "until"),
        ({"checkpoint_key": 1}, "its use"),
    ],
)
def test_other_input_or_settings_are_refused_by_name(tmp_path, change, named):
    loop(tmp_path)
    with pytest.raises(dryas.InputError, match=f"{named} has changed"):
        loop(tmp_path, **change)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda q: q.map(lambda x: x + 1), lambda q: q.map(lambda x: x - 1)),
        (lambda q: q.map(abs), lambda q: q.filter(abs)),
        (lambda q: q.map(abs), lambda q: q.map(float)),
        (lambda q: q.skip(1), lambda q: q.skip(2)),
        (lambda q: q.join(q, abs), lambda q: q.join(q, abs, how="left")),
        (lambda q: q.distinct(lambda x: x % 2), lambda q: q.distinct(lambda x: x % 3)),
        (lambda q: q.map(str).pipe(["cat"]), lambda q: q.map(str).pipe(["tac"])),
        (lambda q: q.map(np.arange(9).item), lambda q: q.map(np.ones(9).item)),
    ],
)
def test_another_query_is_refused(tmp_path, first, second):
    for _ in range(2):
        first(dryas.range(4)).cache(checkpoint=tmp_path).count()
    with pytest.raises(dryas.InputError, match="has changed"):
        second(dryas.range(4)).cache(checkpoint=tmp_path)


def test_files_are_known_by_their_content(tmp_path, write):
    def total(content, name):
        return dryas.read_csv(write(content, name)).cache(checkpoint=tmp_path / "saved").count()

    assert total("x\n1\n", "a.csv") == total("x\n1\n", "moved.csv") == 1
    with pytest.raises(dryas.InputError, match="the input has changed"):
        total("x\n2\n", "a.csv")


@pytest.mark.parametrize("age", [0, 0.1])
def test_a_file_that_changes_before_the_run_is_not_saved_as_the_old_one(tmp_path, write, age):
    def lines():
        file = write("old\n", "a.txt")
        time.sleep(age)
        return dryas.read_text(file).cache(checkpoint=tmp_path / "saved")

    built = lines()
    write("new\n", "a.txt")
    with pytest.raises(dryas.InputError, match="changed after the query was built"):
        built.collect()
    assert lines().collect() == ["old"]


def test_a_file_that_changed_before_the_checkpoint_was_opened_is_taken_as_it_is(tmp_path, write):
    def saved(lines):
        return lines.map(str.upper).cache(checkpoint=tmp_path / "saved").collect()

    early = dryas.read_text(file := write("old\n", "a.txt"))
    (cached := dryas.read_text(file).cache()).count()
    write("newer\nlines\n", "a.txt")
    with pytest.raises(dryas.InputError, match="have changed since it was filled"):
        saved(cached)
    assert saved(early) == saved(dryas.read_text(file)) == ["NEWER", "LINES"]


def test_large_files_of_one_size_and_time_are_told_apart(tmp_path, write, monkeypatch):
    def lines(letter):
        os.utime(file := write(letter * (2 << 20), letter), (0, 0))
        return dryas.read_text(file).cache(checkpoint=tmp_path / "saved")

    monkeypatch.setattr("dryas.formats.files._MOST_TO_CHECKSUM", 0)
    lines("a")
    with pytest.raises(dryas.InputError, match="the input has changed"):
        lines("b")


def test_a_file_may_be_written_again_with_the_same_content(tmp_path, write):
    built = dryas.read_text(write("old\n", "a.txt")).cache(checkpoint=tmp_path / "saved")
    write("old\n", "a.txt")
    assert built.collect() == ["old"]


def test_an_untouched_file_is_read_no_more_for_a_checkpoints_run(tmp_path, write):
    write("old\n", "a.txt")
    source = """
        import sys, time, dryas

        time.sleep(0.1)
        opened = []
        sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))
        for checkpoint in None, "saved":
            built = dryas.read_text("a.txt").cache(checkpoint=checkpoint)
            opened.clear()
            with dryas.engine("serial"):
                built.count()
            print(sum(path.endswith("a.txt") for path in opened))
    """
    plain, saved = map(int, python(source, cwd=tmp_path).split())
    assert saved == plain > 0


def test_a_cached_input_may_be_deleted_before_the_query_runs(tmp_path, write):
    lines = dryas.read_text(file := write("old\n", "a.txt")).cache()
    assert lines.count() == 1
    built = lines.map(str.upper).cache(checkpoint=tmp_path / "saved")
    file.unlink()
    assert built.collect() == ["OLD"]


def test_a_restored_table_keeps_its_columns_though_it_has_no_rows(tmp_path, write):
    def schema():
        rows = dryas.read_csv(write("x,y\n1,a\n", "a.csv")).filter(lambda r: r.x > 1)
        return rows.cache(checkpoint=tmp_path / "saved").to_arrow().schema

    computed, restored = schema(), schema()
    assert (restored, restored.names) == (computed, ["x", "y"])


def test_a_key_stands_for_everything_else(tmp_path):
    loop(tmp_path, checkpoint_key={"run": 1})
    assert loop(tmp_path, rate=5, checkpoint_key={"run": 1}).resumed_at == 3
    with pytest.raises(dryas.InputError, match="run has changed"):
        loop(tmp_path, checkpoint_key={"run": 2})


def test_no_key_stands_for_an_input_of_another_size(tmp_path):
    def sweep(count):
        return dryas.range(count).cache(checkpoint=tmp_path / "sweep", checkpoint_key=1)

    sweep(1000).count()
    loop(tmp_path / "loop", initial=np.zeros(2), checkpoint_key=1)
    with pytest.raises(dryas.InputError, match="the size of the input has changed"):
        sweep(1200)
    with pytest.raises(dryas.InputError, match="the size of the input has changed"):
        loop(tmp_path / "loop", initial=np.zeros(3), checkpoint_key=1)


def test_work_can_go_on_after_a_bug_is_mended(tmp_path):
    def sweep(f, points=4, **options):
        with dryas.engine("serial"):
            return dryas.range(points).map(f).cache(checkpoint=tmp_path, **options).collect()

    with pytest.raises(ZeroDivisionError):
        sweep(lambda x: 6 // (2 - x))
    with pytest.raises(dryas.InputError, match="the code has changed") as refusal:
        sweep(lambda x: None)
    key = re.search("checkpoint_key='(.*)'", str(refusal.value))[1]
    assert sweep(lambda x: None, checkpoint_key=key) == [3, 6, None, None]
    assert sweep(lambda x: None, 5, checkpoint_key=key) == [3, 6, None, None, None]
    with pytest.raises(dryas.InputError, match="the input has changed"):
        sweep(lambda x: None, 3, checkpoint_key=key)


@pytest.mark.filterwarnings("ignore:a damaged partition")
@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_deleted_the_result_is_right_or_refused(tmp_path, seed):
    def sweep(points, step, power):
        query = dryas.from_iterable(range(0, points, step)).filter(bool).map(lambda x: x**power)
        expected = [x**power for x in range(step, points, step)]
        assert query.cache(checkpoint=tmp_path).collect() == expected

    rng = random.Random(seed)
    sweep(4, 2, 2)
    for _ in range(3):
        files = sorted(path for path in tmp_path.rglob("*") if path.is_file())
        for path in rng.sample(files, min(len(files), rng.randrange(4))):
            path.unlink()
        with suppress(dryas.InputError):
            sweep(rng.choice([4, 6]), rng.choice([1, 2]), rng.choice([2, 2, 3]))


def test_identity_json_is_not_all_that_tells_whose_a_checkpoint_is(tmp_path):
    loop(tmp_path)
    (tmp_path / "identity.json").unlink()
    assert loop(tmp_path).resumed_at == 3
    with pytest.raises(dryas.InputError, match="'rate' has changed"):
        loop(tmp_path, rate=3)


def test_a_file_from_another_checkpoint_is_not_used(tmp_path):
    def sweep(f):
        return dryas.range(2).map(f).cache(checkpoint=tmp_path / f.__name__).collect()

    sweep(str), sweep(float)
    shutil.copy(tmp_path / "str" / "part-00001", tmp_path / "float")
    shutil.copy(tmp_path / "float" / "part-00001", tmp_path / "float" / "part-00000")
    with pytest.warns(dryas.DryasWarning, match="damaged"):
        assert sweep(float) == [0.0, 1.0]


@pytest.mark.filterwarnings("ignore:.*has changed since")
@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("named", ["the value of 'rates'", "the input"])
def test_what_changes_between_the_query_and_its_run_is_refused(tmp_path, is_saved, named):
    def built():
        return dryas.from_numpy(points).map(lambda x: x * rates[0]).cache(checkpoint=tmp_path)

    points, rates = np.ones(2), [2]
    if is_saved:
        built().count()
    early = built()
    (points if named == "the input" else rates)[0] = 5
    with pytest.raises(dryas.InputError, match=f"{named} changed after the query was built"):
        early.collect()


def test_a_folder_that_another_query_has_taken_over_is_refused(tmp_path):
    early = dryas.range(2).map(str).cache(checkpoint=tmp_path / "saved")
    shutil.rmtree(tmp_path / "saved")
    dryas.range(2).map(float).cache(checkpoint=tmp_path / "saved").count()
    with pytest.raises(dryas.InputError, match="another query"):
        early.collect()


def test_a_damaged_save_gives_way_to_the_one_before(tmp_path):
    loop(tmp_path, rounds=1)
    expected = loop(tmp_path, rounds=2)
    (tmp_path / "round-00000002" / "state").write_bytes(b"dryas")
    with pytest.warns(dryas.DryasWarning, match="damaged"):
        again = loop(tmp_path, rounds=2)
    assert (again, again.resumed_at) == (expected, 1)


def test_a_folder_with_other_files_is_refused(tmp_path, write):
    for path in tmp_path, write("", "notes.txt"):
        with pytest.raises(dryas.InputError, match="of its own"):
            loop(path)


def test_a_random_generator_belongs_in_the_state(tmp_path):
    generator = np.random.default_rng(0)
    with pytest.raises(dryas.CaptureError, match="'generator'"):
        dryas.iterate(lambda x: x + generator.random(), 0, max_rounds=2, checkpoint=tmp_path)


def test_a_generator_may_be_carried_along_but_not_drawn_from(tmp_path):
    def run(step, folder):
        return dryas.iterate(step, 0, max_rounds=2, checkpoint=tmp_path / folder).resumed_at

    model = types.SimpleNamespace(rate=2, generator=np.random.default_rng(0))
    assert [run(lambda x: x + model.rate, "carried") for _ in range(2)] == [0, 2]
    with pytest.raises(dryas.CaptureError, match=r"draws from .* the value of 'model'"):
        run(lambda x: x + model.generator.random(), "drawn")


def test_another_process_continues_with_the_programs_own_classes(tmp_path):
    source = """
        import dataclasses, os, dryas

        @dataclasses.dataclass(frozen=True)
        class Cell:
            value: int

        names = {"a", "b", "c"}
        def step(state):
            total, cells = state
            return Cell(total.value + 1), cells.map(lambda c: Cell(c.value + len(names)))

        start = Cell(0), dryas.from_iterable([Cell(1), Cell(2)])
        with dryas.engine(isolate=True):
            end = dryas.iterate(step, start, max_rounds=2, checkpoint="saved")
            print(end.resumed_at, [end.state[0], *end.state[1]] == [Cell(2), Cell(7), Cell(8)])
    """
    printed = [python(source, cwd=tmp_path, PYTHONHASHSEED=seed) for seed in "12"]
    assert printed == ["0 True\n", "2 True\n"]


def test_the_commands_continue_to_the_same_bits(tmp_path, write):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "points.npy", rng.normal(size=(3000, 3)))
    write("".join(f"{a} {b}\n" for a, b in rng.integers(200, size=(900, 2))), "edges.txt")
    for command, limit, other in (
        (["kmeans", "points.npy", "-k", 9, "--restarts", 2], "--max-iter", ["--seed", 1]),
        (["pagerank", "edges.txt"], "--iterations", ["--undirected"]),
    ):
        saving = [*command, "--checkpoint", command[0], limit]
        dryas_command(*saving, 3, cwd=tmp_path)
        continued = dryas_command(*saving, 8, "--workers", 1, cwd=tmp_path)
        assert "continued from round 3" in continued.stderr
        assert continued.stdout == dryas_command(*command, limit, 8, cwd=tmp_path).stdout
        refused = dryas_command(*saving, 8, *other, cwd=tmp_path)
        assert (refused.returncode, "other input or settings" in refused.stderr) == (2, True)


def test_what_version_1_stored_still_opens(tmp_path, monkeypatch):
    shutil.copytree(os.path.dirname(version_1.__file__) + "/version-1", tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*another Python or dryas")
        version_1.check()


@pytest.mark.parametrize(
    ("settings", "first", "second"),
    [
        ("setting = {}", "np.sqrt", "np.square"),
        ("setting = re.compile({!r})", "a", "b"),
        ("setting = types.MappingProxyType({})", {1: 2}, {1: 3}),
        ("class setting:\n _weights = {}", [1], [2]),
        ("class setting(enum.Enum):\n A = {}", 1, 2),
        ("@dataclass\nclass setting:\n a: int = field(default_factory=lambda: {})", 1, 2),
        ("def setting(): pass\nsetting.k = {}", 1, 2),
        ("config.RATE = {}\nsetting = lambda: config.RATE", 1, 2),
        ("config.RATE = {}\ndef setting():\n from config import RATE", 1, 2),
        ("setting = scipy.stats.norm({})\nnp.random.seed()", 1, 2),
    ],
)
def test_settings_are_seen_wherever_they_are_kept(
    tmp_path, write, monkeypatch, settings, first, second
):
    monkeypatch.syspath_prepend(write("", "beside/config.py").parent)

    def run(value):
        script = {"__name__": "__main__"}
        exec(f"{IMPORTS}\n{settings.format(value)}\nstep = lambda x: setting and x", script)
        return dryas.iterate(script["step"], 0, max_rounds=1, checkpoint=tmp_path / "saved")

    assert [run(first).resumed_at for _ in range(2)] == [0, 1]
    with pytest.raises(dryas.InputError, match="has changed"):
        run(second)


def test_a_loops_result_can_feed_another_checkpoint(tmp_path):
    def run(rounds):
        start, saved = dryas.range(2), tmp_path / "loop"
        end = dryas.iterate(
            lambda q: q.map(lambda x: x + 1), start, max_rounds=rounds, checkpoint=saved
        )
        return end.state.cache(checkpoint=tmp_path / "cache").collect()

    assert run(3) == run(3) == [3, 4]
    with pytest.raises(dryas.InputError, match="the input has changed"):
        run(4)
