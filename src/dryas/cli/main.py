"""Parses the command line, runs a command on the chosen engine, and sets the exit status."""

import argparse
import atexit
import gc
import io
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NoReturn

import dryas
from dryas.cli import (
    align,
    cluster,
    each,
    embed,
    kmeans,
    matmul,
    pagerank,
    report,
    run,
    store,
    worker,
)
from dryas.cli.flags import add_engine_flags, engine_options, save_piped_inputs
from dryas.cli.phrases import say
from dryas.system.scratch import Scratch
from dryas.version import __version__

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"dryas: {message}; see {self.prog} --help\n")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A command refuses an unknown flag itself, so that the message names its own help."""
        arguments, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return arguments, unknown


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if argv is None and arguments.command is not run.main:  # the process is ours alone
        # Numba and Arrow load many objects that never die, and a command's own data is in arrays.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)  # or Python would go through them all once more
    name = arguments.engine or os.environ.get("DRYAS_ENGINE") or "local"
    show_warning = warnings.showwarning

    def show_ours_briefly(message: Any, category: type[Warning], *rest: Any) -> None:
        if issubclass(category, dryas.DryasWarning):
            say(f"dryas: warning: {message}")
        else:
            show_warning(message, category, *rest)

    try:
        with warnings.catch_warnings(), ExitStack() as block:
            warnings.showwarning = show_ours_briefly  # type: ignore[assignment]
            block.enter_context(dryas.engine(name, **engine_options(arguments)))
            earlier = set(threading.enumerate())
            block.callback((scratch := Scratch()).remove)
            save_piped_inputs(arguments, scratch)
            status: int = arguments.command(arguments) or 0
            sys.stdout.flush()
            later = set(threading.enumerate()) - earlier
            if arguments.command is run.main and not all(thread.daemon for thread in later):
                block.pop_all()  # the engine closes at exit, once Python has waited for them
            return status
    except run.ScriptError:
        return FAILED
    except dryas.InputError as error:
        say(f"dryas: {error}")
        return BAD_INPUT
    except BrokenPipeError:  # the reader, `head` say, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (dryas.DryasError, OSError, MemoryError) as error:
        say(f"dryas: {str(error) or 'out of memory'}")
        return FAILED
    except KeyboardInterrupt:
        say("dryas: interrupted")
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="dryas", description="Data-parallel science, from a laptop to a cluster.")
    parser.add_argument("--version", action="version", version=f"dryas {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in kmeans, align, cluster, pagerank, matmul, embed, each, run, store, worker, report:
        description = module.__doc__ or ""
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=description.partition("\n")[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # a later flag must not break an abbreviation
        )
        command.set_defaults(command=module.main)
        if module is store:
            for action in store.add_actions(command):
                add_engine_flags(action)
        elif module in (worker, report):  # they run no query
            module.add_arguments(command)
            command.set_defaults(engine="serial")
        else:
            module.add_arguments(command)
            add_engine_flags(command)
    return parser
