"""What a real kernel of Jupyter shows."""

import os
import re
import sys

import pytest
from jupyter_client.manager import run_kernel

DEFINITIONS = """import dryas, os, time, traceback
def inner(x):
    for _ in range(3):
        x = x + 1
    return x + 10 // (x - 300)

def outer(x):
    a = 1
    return a + inner(x)
"""
QUERY = """query = (
    dryas.range(400, partitions=1)
    .map(lambda x: x + 1).map(lambda x: outer(x) * 2)
)"""
FAILING_LINES = [
    ".map(lambda x: x + 1).map(lambda x: outer(x) * 2)",
    "return a + inner(x)",
    "return x + 10 // (x - 300)",
]


@pytest.fixture(scope="module")
def cell():
    """Runs a cell, and gives all that it showed. The first is `DEFINITIONS`, and then `QUERY`."""

    def run(source):
        messages = []
        kernel.execute_interactive(
            source, output_hook=lambda each: messages.append(each["content"])
        )
        texts = (
            [
                each.get("data", {}).get("text/html", ""),
                each.get("text", ""),
                *each.get("traceback", ()),
            ]
            for each in messages
        )
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(map("\n".join, texts)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
        with run_kernel() as kernel:
            run(DEFINITIONS)
            run(QUERY)
            yield run


def test_a_plan_is_shown_without_running_it_and_slow_work_has_a_progress_bar(cell):
    assert re.search(r"<pre>stage 1.*map\(&lt;lambda&gt;", cell("query"), re.S)
    assert "<progress value" in cell("dryas.range(30).map(lambda x: time.sleep(0.1)).count()")


@pytest.mark.parametrize(
    "choice",
    ["'local', isolate=True", pytest.param("'dask', workers=1", marks=pytest.mark.cluster)],
)
def test_a_workers_traceback_points_at_the_failing_lines(cell, choice):
    cell(f"block = dryas.engine({choice}); block.__enter__()")
    for compiling in "0", "always":
        cell(f"os.environ['DRYAS_COMPILE'] = '{compiling}'")
        shown = cell("query.collect()")
        assert re.findall(r"-> +\d+ +(.*)", shown)[-3:] == FAILING_LINES
        places = re.findall(r"Cell In\[(\d+)\], line (\d+), in ([\w<>]+)", shown)
        assert places == [("2", "3", "<lambda>"), ("1", "9", "outer"), ("1", "5", "inner")]
        assert "in map(<lambda> at In[2]:3), partition 0, on record 297" in shown

        printed = cell("try: query.collect()\nexcept Exception: print(traceback.format_exc())")
        marked = re.findall(r"line \d+, in .*\n(.*)\n( *)([~^]+)\n", printed)[-3:]
        assert [line.strip() for line, _, _ in marked] == FAILING_LINES
        expressions = [line[len(gap) :][: len(marks)] for line, gap, marks in marked]
        assert expressions == ["outer(x)", "inner(x)", "10 // (x - 300)"]
    cell("block.__exit__(None, None, None); del os.environ['DRYAS_COMPILE']")
