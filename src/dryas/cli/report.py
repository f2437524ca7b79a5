"""Make a run's page from its event log, which is there even if the run was killed.

--report run.html on any command writes that page, and beside it the log run.events.jsonl.

example: dryas report run.events.jsonl -o run.html
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dryas.cli.phrases import say
from dryas.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="the event log, such as run.events.jsonl")
    parser.add_argument("-o", "--output", metavar="FILE", help="the page (default: beside the log)")


def main(arguments: Namespace) -> None:
    from dryas.report.page import write_page
    from dryas.system.atomic import check_writable

    log = Path(arguments.log).expanduser()
    usual = log.parent / f"{log.stem.removesuffix('.events')}.html"
    page = Path(arguments.output or usual).expanduser()
    if log.suffix.lower() == ".html":
        raise InputError(f"{log} is a page; give the .events.jsonl file beside it")
    check_writable([page], [str(log)])
    write_page(log, page)
    say(f"wrote {page}")
