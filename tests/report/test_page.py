import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

import dryas
from dryas.report.charts import COLUMNS, spread
from dryas.report.run import Run, read_log
from tests.needs import need
from tests.programs import BIN, MPIEXEC, ROOT, dryas_command, output_of, run

CHROMIUM = """
    chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update
""".split()


class Shown(HTMLParser):
    """A page as Chromium has built it, with no network."""

    def __init__(self, page):
        need("Chromium", "user namespaces")
        super().__init__()
        self.tags, self.text = [], ""
        profile = f"--user-data-dir={page.parent / 'profile'}"
        self.feed(output_of("unshare", "-rn", *CHROMIUM, profile, "--dump-dom", page.as_uri()))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data + " "


def test_a_failed_run_has_a_page_on_which_text_stays_text(tmp_path, write):
    attack = "</pre></title><script>alert(1)</script><img src=x>"
    source = f"""
import dryas, time
dryas.range(9).map(lambda x: time.sleep(0.2) or {attack!r}).group_by(len).count()
dryas.range(1).map(lambda x: int({attack!r})).count()
"""
    script = write(source, "<img src=y>.py")
    assert dryas_command("run", "--report", "run.html", script, cwd=tmp_path).returncode == 1
    shown = Shown(tmp_path / "run.html")
    assert {"script", "img"}.isdisjoint(shown.tags)
    assert shown.text.count(attack) >= 2
    for words in "The run failed", "ValueError", "group_by(len): Python", "exchange", "9 records":
        assert words in shown.text


def test_a_block_in_a_generator_that_is_closed_early_has_a_page(tmp_path):
    def sums():
        with dryas.engine("serial", report=tmp_path / "run.html"):
            yield dryas.range(3).sum()

    generator = sums()
    assert next(generator) == 3
    generator.close()
    assert "A run of" in Shown(tmp_path / "run.html").text


def test_a_page_of_100_000_tasks_is_small(tmp_path):
    with dryas.engine("serial", report=tmp_path / "run.html"):
        for _ in range(2):
            dryas.range(50_000, partitions=50_000).count()
    shown = Shown(tmp_path / "run.html")
    assert ("tasks: 100,000" in shown.text, len(shown.tags) < 500) == (True, True)
    assert (tmp_path / "run.html").stat().st_size < 100_000


def test_a_log_of_version_1_opens_even_if_it_is_cut_short(tmp_path):
    log = shutil.copy(
        ROOT / "tests" / "stored" / "version-1.events.jsonl", tmp_path / "a.events.jsonl"
    )
    assert (len(read_log(log).loops[0]), read_log(log).failure) == (3, None)
    log.write_bytes(log.read_bytes()[:-9])
    assert dryas_command("report", log).returncode == 0
    assert "the run was killed" in (tmp_path / "a.html").read_text()
    for content in json.dumps({"format": "dryas events", "version": 4}), "a,b":
        log.write_text(content)
        done = dryas_command("report", log)
        assert (done.returncode, bool(re.search("version 4|not an event log", done.stderr))) == (
            2,
            True,
        )


def test_a_log_of_version_2_opens_with_its_counts_of_records():
    (stage,) = read_log(ROOT / "tests" / "stored" / "version-2.events.jsonl").stages.values()
    (function,) = stage.lambdas
    assert (function.compiled, function.fallen.total()) == (63, 7)


def test_a_log_of_version_3_opens_with_its_times_of_reading_and_compiling():
    stage, *_, last = read_log(ROOT / "tests" / "stored" / "version-3.events.jsonl").stages.values()
    assert [(each.compiled, each.in_a_loop) for each in stage.lambdas] == [(1000, 0), (0, 1000)]
    assert last.lambdas[0].verdict == "compiled for 900 records"
    assert 0 < stage.total("reading") < stage.total("compiling") < stage.seconds
    assert stage.widest == 2


@pytest.mark.cluster
def test_only_the_driving_rank_records(tmp_path, write):
    script = write("import dryas; dryas.range(8).cache().count()", "job.py")
    flags = "--engine mpi --report run.html".split()
    assert (
        run(*MPIEXEC, "-n", 2, BIN / "dryas", "run", *flags, script, cwd=tmp_path).returncode == 0
    )
    assert {t.worker for t in read_log(tmp_path / "run.events.jsonl").tasks} == {"rank 0", "rank 1"}


def test_amounts_are_spread_over_the_columns_that_they_span():
    rates = spread(Run({}, seconds=4), [(0, 2, 2), (1, 2, 3)])
    np.testing.assert_allclose(rates[COLUMNS // 8 :: COLUMNS // 4], [1, 4, 0, 0], atol=1e-9)
