"""A run as one page, which has no script and loads nothing."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path

from dryas.report import charts
from dryas.report.findings import findings
from dryas.report.markup import Markup, tag
from dryas.report.run import LoggedStage, Run, read_log
from dryas.report.units import duration, size
from dryas.system.atomic import replacing

_MOST_ROWS, _MOST_LOOPS = 200, 4
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
    """style-src 'unsafe-inline'">"""
)


def write_page(log: Path, page: Path) -> None:
    run = read_log(log)
    title = f"A run of {run.about['program'] or 'Python'}"
    style = tag("style", Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8")))
    sections = _summary(run), _plan(run), _workers(run), _loops(run)
    head = tag("head", _HEAD, tag("title", title), style)
    body = tag("body", tag("h1", title), sections)
    with replacing([page]) as (draft,):
        text = f"<!doctype html>{tag('html', head, body, lang='en')}"
        draft.write_text(text, encoding="utf-8", errors="replace")


def _summary(run: Run) -> Iterator[Markup]:
    began = dt.datetime.fromtimestamp(run.about["time"]).astimezone().isoformat(" ", "seconds")
    peak = max([run.driver_memory, *(task.peak_memory for task in run.tasks)])
    yield _note(f"{began}, dryas {run.about['dryas']}")
    yield tag(
        "p",
        f"{duration(run.seconds)} on {run.about['engine']}; workers: {run.workers:,}; tasks: "
        f"{len(run.tasks):,}; spilled: {size(sum(nbytes for _, nbytes in run.spills))}; peak "
        f"memory of a process: {size(peak)}.",
    )
    yield tag("h2", "Findings")
    if run.failure is not None:
        content = tag("b", "The run failed"), tag("pre", run.failure)
        yield tag("div", content, class_="finding failure")
    for _, title, text, code in (found := findings(run)):
        advice = tag("b", title), tag("p", text), code and tag("pre", code)
        yield tag("div", advice, class_="finding")
    if not found and run.failure is None:
        yield tag("p", "Nothing stands out.")


def _plan(run: Run) -> Iterator[Markup]:
    yield tag("h2", "Plan")
    yield _note(
        "A loop's rounds are added up. Amber stages run Python; dashed edges read held data."
    )
    yield charts.plan(run)
    longest = run.longest_stages(_MOST_ROWS)
    titles = "stage", "operators", "partitions", "records", "bytes", "time", "CPU", "spilled"
    yield tag("table", tag("tr", (tag("th", title) for title in titles)), map(_row, longest))
    if len(longest) < len(run.stages):
        yield _note(f"These are the longest of {len(run.stages):,} stages.")


def _row(stage: LoggedStage) -> Markup:
    verdicts = (tag("div", f"{e.label}: {e.verdict}", class_="faint") for e in stage.lambdas)
    cells = (
        *(stage.number + 1, (stage.name, verdicts)),
        *(f"{stage.total('partitions'):,}", f"{stage.total('records'):,}"),
        *(size(stage.total("nbytes")), duration(stage.seconds), duration(stage.total("cpu"))),
        size(stage.spilled) if stage.spilled else "",
    )
    return tag("tr", (tag("td", cell) for cell in cells), id=f"stage-{stage.number + 1}")


def _workers(run: Run) -> Iterator[Markup]:
    yield tag("h2", "Workers")
    words = "compute", "waiting inside a task", "between tasks", "retry", "duplicate"
    keys = zip((*charts.STATES, "retry", "duplicate"), words, strict=True)
    yield tag("p", ((tag("span", class_=f"key {kind}"), word) for kind, word in keys))
    yield charts.timeline(run)
    cpu = charts.spread(run, [(task.started, task.ended, task.cpu) for task in run.tasks])
    yield charts.over_time(run, "CPU in tasks", cpu, "{:.3g} cores".format, run.workers)
    moving = [t for s in run.stages.values() if "exchange" in s.inputs.values() for t in s.tasks]
    flows = {
        "bytes read": [(task.started, task.ended, task.nbytes) for task in run.tasks],
        "bytes exchanged": [(task.started, task.ended, task.nbytes) for task in moving],
        "bytes spilled": [(time, time, nbytes) for time, nbytes in run.spills],
    }
    for title, spans in flows.items():
        if any(amount for *_, amount in spans):
            rates = charts.spread(run, spans)
            yield charts.over_time(run, title, rates, lambda n: f"{size(n)}/s", 1)


def _loops(run: Run) -> Iterator[Markup]:
    longest = sorted(run.loops, key=lambda rounds: -sum(each.seconds for each in rounds))
    for rounds in filter(None, longest[:_MOST_LOOPS]):
        seconds, changes = zip(*rounds, strict=True)
        yield tag("h2", f"A loop of {len(rounds):,} rounds, in {duration(sum(seconds))}")
        yield _note(
            "Scales are logarithmic. Change is relative, over a sample of the state's numbers."
        )
        yield charts.by_round("time", seconds, duration)
        yield charts.by_round("change", changes, "{:.2g}".format)


def _note(words: str) -> Markup:
    return tag("p", words, class_="faint")
