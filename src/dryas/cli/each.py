"""Run an outside program on each input file.

Each run has a scratch folder with a copy of its input. If it exits with status 0, what it
printed and wrote moves to DIR/<input name>/. The same command again does only what is missing,
or what was made from a file that has changed.

In COMMAND, {} is the input's name, and {.} is that without its suffix. No shell reads it.

example:
  dryas each 'cap3 {} -p 95' reads/*.fa -o assemblies --retries 2 --timeout 600
"""

from argparse import ArgumentParser, Namespace
from textwrap import indent

from dryas.cli.phrases import counted, say
from dryas.formats.names import listed

_FAILURES_SHOWN = 20
_LINES_SHOWN = 8


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("program", metavar="COMMAND", help="in quotes")
    add("files", nargs="+", metavar="FILES", help="files, folders or globs")
    add("-o", "--output", required=True, metavar="DIR", help="gets a folder for each input")
    add("--retries", type=int, default=0, metavar="N", help="further attempts (default: 0)")
    add("--timeout", type=float, metavar="SECONDS", help="for one attempt (default: none)")


def main(arguments: Namespace) -> int:
    from dryas.apps import each

    options = {key: getattr(arguments, key) for key in ("output", "retries", "timeout")}
    result = each(arguments.program, arguments.files, **options)
    for failure in result.failures[:_FAILURES_SHOWN]:
        last_lines = failure.stderr.splitlines()[-_LINES_SHOWN:]
        say(f"{failure.name}: {failure.reason}", *(indent(line, "  ") for line in last_lines))
    if others := [failure.name for failure in result.failures[_FAILURES_SHOWN:]]:
        say(f"also failed: {listed(others)}")
    counts = len(result.done), len(result.skipped), len(result.failures)
    say(
        f"{counted(sum(counts), 'input')}: {counts[0]:,} done, {counts[1]:,} done before, "
        f"{counts[2]:,} failed; results are in {arguments.output}"
    )
    return 1 if result.failures else 0
