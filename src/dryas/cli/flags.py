"""Flags that several commands share, and their way to a function's keywords."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from typing import Any


def add_text_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--header", action=BooleanOptionalAction, help="the first row has names (default: detect)")
    add("--encoding", metavar="NAME", help="of text files (default: utf-8)")


def add_checkpoint_flag(parser: ArgumentParser) -> None:
    about = "save the rounds here, and continue from there"
    parser.add_argument("--checkpoint", metavar="DIR", help=about)


def given_keywords(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Only those that were given, so that the function's own defaults hold."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
