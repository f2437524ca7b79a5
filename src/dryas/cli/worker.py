"""Serve the azure engine's tasks, until interrupted.

The account is that of $AZURE_STORAGE_CONNECTION_STRING. Whoever can write to it can run code here.

example: dryas worker --pool lab --memory 16GB
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from dryas.cli.phrases import counted, say


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--pool", metavar="NAME", help="whose tasks to take (default: $DRYAS_POOL, or default)")
    add("--workers", type=int, metavar="N", help="tasks at a time (default: one a core)")
    add("--memory", metavar="SIZE", help="the memory limit, half of it for caches ($DRYAS_MEMORY)")


def main(arguments: Namespace) -> None:
    from dryas.sessions.session import find_engine
    from dryas.sessions.settings import settings_of
    from dryas.system.cores import allotted_cores

    settings = settings_of(arguments.workers, arguments.memory)
    slots, engine = settings.workers or allotted_cores(), find_engine("azure")
    say(f"serving {counted(slots, 'task')} at a time; Ctrl-C stops")
    engine.serve(arguments.pool, replace(settings, workers=slots))
