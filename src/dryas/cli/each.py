"""Run an outside program on each input file, or for each row of a sheet.

Each run has a scratch folder with its input, the files that the command names, and their indexes.
If it exits with status 0, what it printed and wrote moves to DIR/<name>/. The same command again
does only what is missing, or what was made from a file that has changed.

In COMMAND, {} and {/} are the input's name, {.} and {/.} are that without its suffix, and {#} is
the run's number. With --sheet, {column} is a value of the row. No shell reads the command.

examples:
  dryas each 'cap3 {} -p 95' reads/*.fa -o assemblies --retries 2 --timeout 600
  dryas each 'bwa mem ref.fa {r1} {r2} -o {sample}.sam' --sheet samples.csv -o aligned
"""

import os
from argparse import ArgumentParser, Namespace
from textwrap import indent

from dryas.cli.flags import add_text_flags, given_keywords
from dryas.cli.phrases import counted, say
from dryas.formats.names import listed

_FAILURES_SHOWN = 20
_LINES_SHOWN = 8


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("program", metavar="COMMAND", help="the program and its arguments, in quotes")
    # With nargs="*", argparse would not find files that follow a flag.
    add("files", nargs="+", metavar="FILES", help="files, folders or globs").required = False
    add("--sheet", metavar="FILE", help="in place of FILES: a table with a row for each run")
    about = "a further file or folder that every run needs; may be repeated"
    add("--with", dest="with_", action="append", metavar="FILE", help=about)
    add("--dry-run", action="store_true", help="print the commands, and run none")
    add("-o", "--output", required=True, metavar="DIR", help="the folder for the runs' results")
    add("--retries", type=int, default=0, metavar="N", help="further attempts (default: 0)")
    add("--timeout", type=float, metavar="SECONDS", help="stop an attempt after this long")
    add_text_flags(parser, always_has_header=True)


def main(arguments: Namespace) -> int:
    from dryas.apps import each

    if arguments.files and arguments.files[0] == ":::":  # out of habit from GNU parallel
        del arguments.files[0]
    options = given_keywords(arguments)
    result = each(options.pop("program"), **options)
    if result.references:
        say(f"every run gets {listed(result.references)}")
    if arguments.dry_run:
        print(*result.commands, sep="\n", end="\n" * bool(result.commands))
        say(
            f"{len(result.commands):,} to run, {len(result.skipped):,} done before; nothing was run"
        )
        return 0
    for failure in result.failures[:_FAILURES_SHOWN]:
        last_lines = failure.stderr.splitlines()[-_LINES_SHOWN:]
        say(f"{failure.name}: {failure.reason}", *(indent(line, "  ") for line in last_lines))
    if others := [failure.name for failure in result.failures[_FAILURES_SHOWN:]]:
        say(f"also failed: {listed(others)}")
    counts = len(result.done), len(result.skipped), len(result.failures)
    runs = counted(sum(counts), "row" if arguments.sheet else "input")
    say(
        f"{runs}: {counts[0]:,} done, {counts[1]:,} done before, "
        f"{counts[2]:,} failed; results are in {arguments.output}"
    )
    if result.log:
        stderr = ", and each failure's whole standard error is beside it" * bool(result.failures)
        say(f"the log is {os.path.relpath(result.log)}{stderr}")
    return 1 if result.failures else 0
