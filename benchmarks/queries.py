"""Whole queries over text on one core, against the plain loop. Each starts from its file."""

import hashlib
import ipaddress
import json
import math
import os
import random
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import dryas
from benchmarks.function_cases import log_lines, requested
from benchmarks.other_pythons import PEERS, in_another_python
from benchmarks.table_data import write_words
from benchmarks.timing import from_cold, print_header, print_lead, print_row, race


def lines_of(path):
    with path.open() as file:
        yield from file


def counted(query):
    return dict(query.group_by(lambda key: key).map(lambda g: (g.key, g.count())).collect())


def pairs_of_words(path, distinct=300):
    write_words(path, 5_000_000, distinct)

    def pairs(line):
        return pairwise(line.split())

    def in_a_loop():
        return Counter(pair for line in lines_of(path) for pair in pairs(line))

    return in_a_loop, lambda: counted(dryas.read_text(path).flat_map(pairs))


def pairs_of_many_words(path):
    return pairs_of_words(path, 100_000)


def write_log(path, count):
    lines = [line for line in log_lines(random.Random(0), 100_000) if len(line) > 40]
    path.write_text(("\n".join(lines) + "\n") * (count // 100_000))


def slices(path):
    write_log(path, 2_000_000)

    def in_a_loop():
        with path.open() as file:
            return [requested(line) for line in file]

    return in_a_loop, lambda: dryas.read_text(path).map(requested).collect()


def write_events(path, count=500_000):
    draw = random.Random(0)

    def event(number):
        user = {"id": draw.randrange(10**6), "country": f"C{draw.randrange(50)}", "new": False}
        return {
            "id": number,
            "kind": draw.choice(["view", "click", "purchase"]),
            "time": f"2024-03-{draw.randint(1, 28):02}T12:{draw.randrange(60):02}:00Z",
            "user": user,
            "tags": draw.sample(["red", "green", "blue", "large", "small"], 2),
            "amount": round(draw.uniform(1, 500), 2),
        }

    path.write_text("".join(json.dumps(event(number)) + "\n" for number in range(count)))


def json_sums(path):
    write_events(path)

    def in_a_loop():
        totals = defaultdict(float)
        for event in map(json.loads, lines_of(path)):
            if event["kind"] != "view":
                totals[event["user"]["country"]] += event.get("amount", 0)
        return totals

    def with_dryas():
        events = dryas.read_text(path).map(json.loads).filter(lambda e: e["kind"] != "view")
        groups = events.group_by(lambda e: e["user"]["country"])
        return dict(groups.map(lambda g: (g.key, g.sum(lambda e: e.get("amount", 0)))).collect())

    return in_a_loop, with_dryas


def opaque_map(path):
    write_log(path, 1_000_000)

    def digest(line):
        return hashlib.blake2s(line.rstrip().encode()).digest()[0]

    def in_a_loop():
        with path.open() as file:
            return [digest(line) for line in file]

    return in_a_loop, lambda: dryas.read_text(path).map(digest).collect()


def parsed(line):
    host, _, _, _, _, method, url, _, status, size = line.split()
    return {
        "is_private": ipaddress.IPv4Address(host).packed[0] < 64,
        "method": method[1:],
        "path": urlsplit(url).path,
        "status": int(status),
        "size": 0 if size == "-" else int(size),
    }


def opaque_pipeline(path):
    write_log(path, 300_000)

    def in_a_loop():
        totals = defaultdict(int)
        for entry in map(parsed, lines_of(path)):
            totals[entry["path"], entry["status"]] += entry["size"]
        return totals

    def with_dryas():
        groups = dryas.read_text(path).map(parsed).group_by(lambda e: (e["path"], e["status"]))
        return dict(groups.map(lambda g: (g.key, g.sum(lambda e: e["size"]))).collect())

    return in_a_loop, with_dryas


class Visit:
    def __init__(self, host, page):
        self.host, self.page = host, page

    @property
    def key(self):
        return self.host.version, self.page


def opaque_groups(path):
    draw = random.Random(0)
    hosts = [ipaddress.ip_address(draw.getrandbits(draw.choice([30, 90]))) for _ in range(999)]
    visits = [Visit(draw.choice(hosts), f"/{draw.randrange(5000)}") for _ in range(1_000_000)]

    def in_a_loop():
        groups = defaultdict(list)
        for visit in visits:
            groups[visit.key].append(visit)
        return {key: own[-1].host for key, own in groups.items()}

    def with_dryas():
        groups = dryas.from_iterable(visits).group_by(lambda visit: visit.key)
        return dict(groups.map(lambda g: (g.key, list(g)[-1].host)).collect())

    return in_a_loop, with_dryas


def agree(theirs, ours):
    """The loop's sums round as they go."""
    if isinstance(ours, dict) and isinstance(next(iter(ours.values())), float):
        return ours.keys() == theirs.keys() and all(math.isclose(ours[k], theirs[k]) for k in ours)
    return ours == theirs


COMPILED = {
    pairs_of_words: "counting pairs among 5M words, of 300 distinct words",
    pairs_of_many_words: "the same, of 100,000",
    slices: "slicing 2M lines at `find`'s positions",
    json_sums: "`json.loads`, a filter, and a sum by a nested key",
}
OPAQUE = {
    opaque_map: "a map that cannot be compiled",
    opaque_pipeline: "parsing that cannot be compiled, and a sum by tuples",
    opaque_groups: "grouping 1M objects whole",
}


def compare(job, title, stack):
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input.txt")
    contenders = dict(zip(("loop", "dryas"), job(path), strict=True))
    if job is slices and PEERS["tuplex"]:
        contenders["tuplex"] = in_another_python(stack, "tuplex", "requested", path)
    loop, ours, *tuplex = race(contenders, agree).values()
    lead, cold = loop.median / ours.median, from_cold(contenders["dryas"])
    print_row(title, ours, loop, *tuplex or [""], f"{lead:.2f}×", cold)
    return lead


def compare_all(kind, jobs):
    leads = []
    for job, title in jobs.items():
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with dryas.engine("local", workers=1), ExitStack() as stack:
                leads.append(compare(job, title, stack))
    print_lead(f"{kind}, on one core", "a plain loop", *leads)


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print_header("job", "dryas", "the plain loop", "Tuplex", "lead over the loop", "from cold")
    compare_all("queries over text and JSON", COMPILED)
    compare_all("queries that cannot be compiled", OPAQUE)
