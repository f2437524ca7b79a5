"""The page's pictures. Time is cut into a fixed number of columns, however many tasks there are."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from dryas.report.markup import Markup, tag
from dryas.report.run import LoggedStage, LoggedTask, Run
from dryas.report.units import duration, size

COLUMNS, _LEFT, _WIDTH = 800, 150, 970
_MOST_WORKERS = 128
_MOST_STAGES = 60
_BOX = 215, 64
STATES = ("compute", "waiting", "scheduling")


def spread(run: Run, spans: Sequence[tuple[float, float, float]]) -> Any:
    """For each column, the sum of the rates at which (start, end, amount) deliver their amounts."""
    starts, ends, amounts = np.array(spans, float).reshape(-1, 3).T
    ends = np.maximum(ends, starts + 1e-6)
    moments, rates = np.concatenate([starts, ends]), amounts / (ends - starts)
    order = np.argsort(moments, kind="stable")
    moments, rate = moments[order], np.cumsum(np.concatenate([rates, -rates])[order])
    totals = np.concatenate([[0], np.cumsum(rate[:-1] * np.diff(moments))])
    borders = np.linspace(0, run.seconds + 1e-6, COLUMNS + 1)
    delivered = np.interp(borders, moments, totals) if len(starts) else 0 * borders
    return (np.diff(delivered) / borders[1]).clip(0)


def timeline(run: Run) -> Markup:
    by_worker: dict[str, list[LoggedTask]] = defaultdict(list)
    for task in run.tasks:
        by_worker[task.worker].append(task)
    in_jobs = spread(run, [(start, end, end - start) for start, end in run.jobs])
    rows: list[Any] = []
    for row, (worker, tasks) in enumerate(list(by_worker.items())[:_MOST_WORKERS]):
        busy = spread(run, [(t.started, t.ended, t.ended - t.started) for t in tasks])
        cpu = spread(run, [(t.started, t.ended, min(t.cpu, t.ended - t.started)) for t in tasks])
        top, levels = 14 + 26 * row, (cpu, busy, np.maximum(busy, in_jobs))
        shares = np.diff([0, *(each.mean() * run.seconds for each in levels)])
        words = ", ".join(f"{state} {duration(s)}" for state, s in zip(STATES, shares, strict=True))
        areas = [_area(each, top, 20, 1, state) for each, state in zip(levels, STATES, strict=True)]
        label = _text(_LEFT - 8, top + 14, _shortened(worker[::-1], 22)[::-1], text_anchor="end")
        rows.append(tag("g", tag("title", f"{worker}: {words}"), label, areas[::-1]))
    bottom = 14 + 26 * len(rows)
    for repeat in run.repeats[:COLUMNS]:
        kind = "retry" if repeat.cause == "lost" else "duplicate"
        words = f"{kind} of partition {repeat.partition}, stage {repeat.stage + 1}"
        place = f"M{_LEFT + COLUMNS * repeat.time / run.seconds:.1f},10 m-4,-9 h8 l-4,9 V{bottom}"
        rows.append(tag("path", tag("title", words), d=place, class_=kind))
    return _picture(bottom + 22, "Each worker's time", rows, _axis(bottom, run.seconds, duration))


def over_time(
    run: Run, title: str, rates: Any, unit: Callable[[float], str], least: float
) -> Markup:
    smooth = np.repeat(rates.reshape(-1, 4).mean(axis=1), 4)
    top = max(float(smooth.max()), least)
    parts = _area(smooth, 10, 70, top, "compute"), _scale(title, unit(top), "0")
    return _picture(102, title, parts, _axis(80, run.seconds, duration))


def by_round(title: str, values: Sequence[float | None], unit: Callable[[float], str]) -> Markup:
    """On a logarithmic scale."""
    points = [(at, math.log10(value)) for at, value in enumerate(values, 1) if value]
    if not points:
        return Markup("")
    low, high = min(y for _, y in points), max(y for _, y in points)
    places = [
        f"{_LEFT + COLUMNS * at / len(values):.1f},{80 - 70 * (y - low) / (high - low or 1):.1f}"
        for at, y in points[:: len(points) // COLUMNS + 1]
    ]
    line = tag("polyline", points=" ".join([places[0], *places]), class_="line")
    scale = _scale(title, unit(10**high), unit(10**low))
    return _picture(102, title, line, scale, _axis(80, len(values), "round {:,.0f}".format))


def plan(run: Run) -> Markup:
    """A stage stands below those that it first read. An edge that leads up belongs to a loop."""
    stages, depths = run.longest_stages(_MOST_STAGES), dict[int, int]()
    for stage in stages:
        depths[stage.number] = 1 + max((depths[s] for s in stage.inputs if s in depths), default=-1)
    places, row = {}, 0
    for _, level in groupby(sorted(depths, key=depths.__getitem__), depths.__getitem__):
        for position, number in enumerate(level):
            places[number] = 10 + 240 * (position % 4), 4 + 104 * (row + position // 4)
        row += position // 4 + 1
    edges = [
        _edge(places[source], places[stage.number], kind)
        for stage in stages
        for source, kind in stage.inputs.items()
        if source in places and source != stage.number
    ]
    boxes = [_box(stage, *places[stage.number]) for stage in stages]
    return _picture(max(0, 104 * row - 30), "The plan", edges, boxes)


def _box(stage: LoggedStage, x: int, y: int) -> Markup:
    steps = " → ".join(step.partition("(")[0] for step in stage.name.split(" → "))
    lines = (
        _shortened(f"{stage.number + 1}. {steps}", 28),
        f"{stage.total('records'):,} records, {size(stage.total('nbytes'))}",
        f"{duration(stage.seconds)} in {len(stage.tasks):,} tasks",
    )
    kind = "box python" if any(each.obstacle for each in stage.lambdas) else "box"
    frame = tag("rect", x=x, y=y, width=_BOX[0], height=_BOX[1], rx=6, class_=kind)
    texts = (_text(x + 8, y + 19 + 18 * at, line) for at, line in enumerate(lines))
    return tag("a", tag("title", stage.name), frame, texts, href=f"#stage-{stage.number + 1}")


def _edge(source: tuple[int, int], target: tuple[int, int], kind: str) -> Markup:
    (x1, y1), (x2, y2) = (source[0] + _BOX[0] // 2, source[1] + _BOX[1]), target
    x2 += _BOX[0] // 2
    curve = f"M{x1},{y1} C{x1},{y1 + 25} {x2},{y2 - 25} {x2},{y2} m-4,-6 l4,6 l4,-6"
    label = _text(x2 + 8, y2 - 8, kind, class_="faint") if kind in ("exchange", "broadcast") else ""
    return tag("g", tag("title", kind), tag("path", d=curve, class_=f"edge {kind}"), label)


def _area(values: Any, top: int, height: int, most: float, kind: str) -> Markup:
    heights = np.round(top + height * (1 - (values / most).clip(0, 1)), 1).tolist()
    steps = "".join(f"V{y:g}h{len(list(same))}" for y, same in groupby(heights))
    return tag("path", d=f"M{_LEFT},{top + height}{steps}V{top + height}z", class_=kind)


def _scale(title: str, high: str, low: str) -> list[Markup]:
    label = partial(_text, _LEFT - 8, text_anchor="end")
    return [label(18, high, class_="faint"), label(80, low, class_="faint"), label(49, title)]


def _axis(y: int, length: float, unit: Callable[[float], str]) -> Iterator[Markup]:
    yield tag("path", d=f"M{_LEFT},{y}h{COLUMNS}", class_="edge")
    for quarter, anchor in enumerate(["start", "middle", "middle", "middle", "end"]):
        x, words = _LEFT + COLUMNS * quarter // 4, unit(length * quarter / 4)
        yield _text(x, y + 16, words, text_anchor=anchor, class_="faint")


def _picture(height: int, title: str, *parts: object) -> Markup:
    return tag("svg", parts, viewBox=f"0 0 {_WIDTH} {height}", role="img", aria_label=title)


def _text(x: int, y: int, words: str, **attributes: object) -> Markup:
    return tag("text", words, x=x, y=y, **attributes)


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
