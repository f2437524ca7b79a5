"""Puts the figures of the last run into the README and the manual, and draws the manual's chart.

There, the block after `<!-- bench: kmeans 2 -->` is the second table that `kmeans` printed.
"""

import re
from collections import defaultdict

import matplotlib.pyplot as plt

from benchmarks.workloads import RESULTS, ROOT

# The order of the README's rows, and of the chart's.
HEADLINES = """
    kmeans align search pagerank fox commands functions queries listing opaque
    tables relational statistics_by_key tpch
""".split()
_MARKED = re.compile(r"(<!-- bench: (\S+) ?(\d*) -->\n\n)(?:.+\n)+")
_LEAD = "lead: "


def printed_by(name):
    return (RESULTS / f"{name}.md").read_text().splitlines(keepends=True)


def blocks_of(name):
    text = "".join(line for line in printed_by(name) if not line.startswith(_LEAD))
    return re.findall(r"(?:.+\n)+", text)


def leads_of(*names):
    """For each job and its peers, the lead in each case."""
    leads = defaultdict(list)
    for line in (line for name in names for line in printed_by(name) if line.startswith(_LEAD)):
        job, peers, ratios = line.removeprefix(_LEAD).split(" | ")
        leads[job, peers] += map(float, ratios.split())
    return leads


def span(leads):
    ends = (f"{each:.0f}" if each >= 10 else f"{each:#.2g}" for each in (min(leads), max(leads)))
    return " to ".join(dict.fromkeys(ends)) + "×"


def table_of_leads():
    narrow = leads_of(*(path.stem for path in RESULTS.glob("*-avx2.md")))
    rows = [
        f"| {' | '.join(job)} | {span(leads)} | {span(narrow[job]) if job in narrow else ''} |\n"
        for job, leads in leads_of(*HEADLINES).items()
    ]
    return "| job | the fastest of | lead | held to AVX2 |\n|---|---|---|---|\n" + "".join(rows)


def draw_leads(path):
    leads = leads_of(*HEADLINES)
    figure, axes = plt.subplots(figsize=(9, 0.8 + 0.4 * len(leads)), layout="constrained")
    for row, own in enumerate(leads.values()):
        axes.plot([min(own), max(own)], [row, row], color="0.75", zorder=1)
        axes.scatter(own, [row] * len(own), c=["C0" if each >= 1 else "C1" for each in own], s=22)
    axes.axvline(1, color="0.2", linewidth=1)
    axes.set_yticks(range(len(leads)), [f"{job}\nagainst {peers}" for job, peers in leads], size=8)
    axes.set(xscale="log", xlabel="dryas's speed ÷ the fastest peer's; a dot for each case")
    axes.set_xticks(ticks := [0.1, 0.3, 1, 3, 10, 30], [f"{each}×" for each in ticks])
    axes.grid(axis="x", color="0.92")
    axes.set_axisbelow(True)
    axes.invert_yaxis()
    figure.savefig(path, dpi=110)


def refreshed(match):
    marker, name, number = match.groups()
    return marker + (table_of_leads() if name == "leads" else blocks_of(name)[int(number or 1) - 1])


if __name__ == "__main__":
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    for page, text in {page: _MARKED.sub(refreshed, page.read_text()) for page in pages}.items():
        page.write_text(text)
    draw_leads(ROOT / "docs" / "images" / "leads.png")
