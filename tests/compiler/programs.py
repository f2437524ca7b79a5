"""Compares compiled programs with Python: `python -m tests.compiler.programs FIRST STOP`.

Each seed writes some fifty small programs, which share a module and the library's routines in it.
Some seeds write a large one too, which takes and returns containers and is compiled as a user's is.
A program that differs is cut down to the lines that matter, and printed.
"""

import argparse
import gc
import multiprocessing
import random
import time
import traceback
import warnings
from collections import Counter
from functools import partial
from typing import NamedTuple

from dryas.columns.kinds import Objects
from dryas.compiler import drivers, machine
from dryas.compiler.inputs import Input
from dryas.compiler.ir import NotCompiledError
from dryas.compiler.passes import lower
from dryas.compiler.program import Opened, Program
from dryas.compiler.registry import outlined
from tests.compiler.comparing import Fell, results_of, shown
from tests.compiler.generating import PRELUDE, Writer, themes

_IN_A_MODULE, _RECORDS = 50, 12  # programs; and the records of each
# Of the themes. These four are the compiler's core, and cost a quarter as much as the others.
_WEIGHTS = {"variables": 8, "exceptions": 8, "integers": 6, "floats": 4, "always": 0, "captures": 0}
_SEEDS_IN_A_PROCESS = 100  # LLVM never gives all its memory back
_LONGEST_SECONDS = 5
_INTS = [*range(-3, 9)] * 6 + [63, 100, -1000, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -0.0, 0.5, 1.0, -2.5, 0.1, 3.0, 7.25] * 2 + [1e-310, 1e308, 2.0**53, 2.0**63]
_FLOATS += map(float, ["inf", "-inf", "nan"])
_TEXTS = ["", "a", "ab", "b a,b", "12", "-7", " 1.5 ", "é", "aßç ǆ", "😀b\n", "日本 a", "a" * 40]
_PRELUDE = compile(PRELUDE, "prelude", "exec")


class Trial(NamedTuple):
    source: str  # of a function named `program`
    records: list


class Setting(NamedTuple):
    is_optimised: bool
    is_whole: bool  # one program is the whole module


def run_seed(seed, optimised, whole, among):
    """Its counts, and a report of each difference. The two shares are of seeds."""
    chance = random.Random(seed)
    chosen = chosen_themes(chance, among)
    counts, reports = run_themes(chance, chosen, optimised, whole, _IN_A_MODULE)
    return counts, [f"Seed {seed}, {each}" for each in reports]


def chosen_themes(chance, among):
    weights = [_WEIGHTS.get(name, 1) for name in among]
    return sorted(set(chance.choices(among, weights, k=chance.choice([1, 1, 2, 2, 3]))))


def run_themes(chance, chosen, optimised, whole, count):
    writer, counts = Writer(chance, chosen, is_whole=False), Counter()
    setting = Setting(is_optimised=chance.random() < optimised, is_whole=False)
    groups = [([_trial(writer, chance, chance.randint(1, 3)) for _ in range(count)], setting)]
    if chance.random() < whole:
        writer = Writer(chance, [*chosen, "captures"], is_whole=True)
        source, records = _trial(writer, chance, chance.randint(5, 12))
        records = [(*each, chance.choices(_INTS, k=chance.randrange(5))) for each in records]
        groups.append(([Trial(source, records)], Setting(is_optimised=True, is_whole=True)))
    reports = [
        f"{setting}:\n{_report(trial, setting)}"
        for trials, setting in groups
        for trial, _ in _differences(trials, setting, counts)
    ]
    counts.update(programs=sum(len(trials) for trials, _ in groups), differences=len(reports))
    return counts, reports


def _trial(writer, chance, size):
    source = writer.program("program", size)
    columns = (chance.choices(each, k=_RECORDS) for each in (_INTS, _INTS, _FLOATS, _TEXTS))
    return Trial(source, list(zip(*columns, strict=True)))


def _defined(source, names):
    """None if the grammar has broken one of Python's rules, as with `:=` in a comprehension."""
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(source, names)
    except SyntaxError:
        return None
    return names.pop("program")


def _differences(trials, setting, counts):
    """The trials that differ, each with a line that says how."""
    exec(_PRELUDE, names := {"__name__": "generated"})
    functions = {at: _defined(each.source, names) for at, each in enumerate(trials)}
    functions = {at: each for at, each in functions.items() if each}
    rows = [(at, *record) for at in functions for record in trials[at].records]
    try:
        results = _compiled(_chooser(functions, setting, names), rows, setting) if rows else []
    except Exception as error:
        if len(trials) > 1:
            halves = trials[: len(trials) // 2], trials[len(trials) // 2 :]
            return [each for half in halves for each in _differences(half, setting, counts)]
        is_refused = isinstance(error, NotCompiledError)
        return (
            []
            if is_refused
            else [(trials[0], "".join(traceback.format_exception(error, limit=-3)))]
        )
    found, compared = {}, Counter()
    for (at, *record), result in zip(rows, results, strict=True):
        if not isinstance(result, Fell):
            compared[at] += 1
            if shown(result) != (expected := _in_python(functions[at], record)):
                found[at] = f"{tuple(record)} gives {shown(result)}, and not {expected}"
    fell = len(rows) - compared.total()
    counts.update(compiled=len(compared), compared=compared.total(), fell=fell)
    counts.update(optimised=len(compared) * setting.is_optimised)
    return [(trials[at], how) for at, how in found.items()]


def _chooser(functions, setting, names):
    """A function that calls whichever program a record's first field names."""
    fields = "a, b, x, s" + ", given" * setting.is_whole
    lines = ["def program(record):", f"    at, {fields} = record"]
    for at, function in functions.items():
        names[f"program{at}"] = function if setting.is_whole else outlined(function)
        lines.append(f"    if at == {at}: return program{at}({fields})")
    return _defined("\n".join([*lines, "    raise KeyError"]), names)


def _compiled(function, rows, setting):
    passed = Input()
    program = Program(lowered := lower(function, drivers.map_rows, [passed.add(Objects(rows))]))
    translate = partial(machine.translated, is_optimised=setting.is_optimised)  # and not kept
    program.code = machine.MachineCode(lowered.assembly, lowered.externals, translate)
    code = Opened.of(program, function)
    deadline = time.thread_time() + _LONGEST_SECONDS

    def check():
        if time.thread_time() > deadline:
            raise TimeoutError("it does not end")

    return results_of(code, passed, len(rows), 1 << 20, check)


def _in_python(function, record):
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            return shown(function(*record))
    except Exception as error:
        return repr(error)


def _report(trial, setting):
    """Drops each statement that the difference can do without."""
    lines, at = trial.source.splitlines(), 1
    how = [how for _, how in _differences([trial], setting, Counter())] or ["only among others"]
    while at < len(lines):
        for shorter in _without(lines, at):
            attempt = Trial("\n".join(shorter), trial.records)
            if found := _differences([attempt], setting, Counter()):
                lines, how = shorter, [found[0][1]]
                break
        else:
            at += 1
    return "\n".join(lines + how)


def _without(lines, at):
    """Without this line and those beneath it; and without it alone."""
    inner, end = " " * (len(lines[at]) - len(lines[at].lstrip()) + 1), at + 1
    while end < len(lines) and lines[end].startswith(inner):
        end += 1
    yield lines[:at] + lines[end:]
    if end > at + 1:
        yield lines[:at] + [each[4:] for each in lines[at + 1 : end]] + lines[end:]


def _work(seeds, options, sender):
    gc.freeze()
    gc.set_threshold(50_000)
    for seed in seeds:
        started = time.process_time()
        counts, reports = run_seed(seed, *options)
        sender.send((counts + Counter(seconds=time.process_time() - started), reports))


def _outcomes(seeds, options):
    """Children do the work, so that a crash costs only its own seed."""
    context = multiprocessing.get_context("fork")
    while seeds:
        receiver, sender = context.Pipe(duplex=False)
        own = seeds[:_SEEDS_IN_A_PROCESS]
        (child := context.Process(target=_work, args=(own, options, sender), daemon=True)).start()
        sender.close()
        for seed in own:
            seeds = seeds[1:]
            try:
                yield receiver.recv()
            except EOFError:
                yield Counter(differences=1), [f"Seed {seed} ends the process."]
                break
        child.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--optimised", type=float, default=0.04, help="the share of modules")
    parser.add_argument("--whole", type=float, default=0.3, help="that with a large program")
    parser.add_argument("--themes", nargs="+", default=list(themes()), help="of grammar.txt")
    given, total = parser.parse_args(), Counter()
    seeds = range(given.first, given.stop)
    outcomes = _outcomes(seeds, (given.optimised, given.whole, given.themes))
    for seed, (counts, reports) in zip(seeds, outcomes, strict=True):
        total += counts
        for report in reports:
            print(report, end="\n\n", flush=True)
        if (seed + 1) % _SEEDS_IN_A_PROCESS == 0 or seed == seeds[-1]:
            print(
                f"Seeds {given.first} to {seed}: {total['programs']} programs,"
                f" {total['compiled']} compiled ({total['optimised']} optimised),"
                f" {total['compared']} records compared, {total['fell']} fell,"
                f" {total['differences']} differences, {total['seconds']:.0f} s of CPU",
                flush=True,
            )
    return bool(total["differences"])


if __name__ == "__main__":
    raise SystemExit(main())
