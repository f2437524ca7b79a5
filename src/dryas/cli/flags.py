"""Flags that several commands share, and their way to a function's keywords."""

import os
import shutil
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from dryas.system.scratch import Scratch

_INPUTS = "points", "sequences", "graph", "items"
_OF_THE_ENGINE = "address", "workers", "memory", "report", "properties"


def add_text_flags(parser: ArgumentParser, *, always_has_header: bool = False) -> None:
    add = parser.add_argument
    if not always_has_header:
        about = "whether the first row has names (default: detect)"
        add("--header", action=BooleanOptionalAction, help=about)
    about = "the character between columns, or the word tab (default: detect)"
    add("--delimiter", type=_delimiter, metavar="CHAR", help=about)
    add("--encoding", metavar="NAME", help="the encoding of text files (default: utf-8)")


def _delimiter(typed: str) -> str:
    return "\t" if typed.lower() in ("tab", r"\t") else typed


def add_strand_flag(parser: ArgumentParser) -> None:
    about = "both also tries reverse complements (default: forward, with a warning if they occur)"
    parser.add_argument("--strand", metavar="forward|both", help=about)


def add_matrix_flag(parser: ArgumentParser) -> None:
    about = "the scoring matrix (default: EDNAFULL, or BLOSUM62 for protein)"
    parser.add_argument("--matrix", metavar="NAME|FILE", help=about)


def add_checkpoint_flag(parser: ArgumentParser) -> None:
    about = "save the rounds here, and continue from there"
    parser.add_argument("--checkpoint", metavar="DIR", help=about)


def add_engine_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("engine").add_argument
    add("--engine", metavar="NAME", help="where to run (default: $DRYAS_ENGINE, or local)")
    add("--address", metavar="HOST:PORT", help="the Ray or Dask cluster to join")
    about = "how many workers to use (default: $DRYAS_WORKERS, or one for each core)"
    add("--workers", type=int, metavar="N", help=about)
    about = "the memory limit, such as 4GB (default: $DRYAS_MEMORY, or half of what is allowed)"
    add("--memory", metavar="SIZE", help=about)
    about = "a setting of Hadoop's jobs; may be repeated ($DRYAS_PROPERTIES)"
    add("--property", dest="properties", action="append", metavar="KEY=VALUE", help=about)
    add("--report", metavar="FILE.html", help="write a page that shows where the time went")


def save_piped_inputs(arguments: Namespace, scratch: Scratch) -> None:
    """`-`, or a pipe, may stand for an input file. Tasks read by position, so it is saved first."""

    def saved(position: int, name: str) -> str:
        if name != "-" and not Path(name).is_fifo():
            return name
        path = os.path.join(scratch.path, f"pipe-{position}" if name != "-" else "stdin")
        with (
            nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as source,
            open(path, "ab") as file,
        ):
            shutil.copyfileobj(source, file)
        return path

    for key in vars(arguments).keys() & _INPUTS:
        setattr(arguments, key, [saved(*each) for each in enumerate(getattr(arguments, key))])


def engine_options(arguments: Namespace) -> dict[str, Any]:
    return {key: value for key, value in _given(arguments) if key in _OF_THE_ENGINE}


def given_keywords(arguments: Namespace) -> dict[str, Any]:
    """For the command's function, whose parameters are named as its own flags are."""
    others = "command", "engine", *_OF_THE_ENGINE
    return {key: value for key, value in _given(arguments) if key not in others}


def _given(arguments: Namespace) -> list[tuple[str, Any]]:
    """Only those, so that a function's own defaults hold."""
    return [(key, value) for key, value in vars(arguments).items() if value is not None]
