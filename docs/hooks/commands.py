"""Writes the reference of the command line, from its parser."""

import argparse
import html
import re
import textwrap

from dryas.cli.flags import add_engine_flags
from dryas.cli.main import _parser


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference/commands.md":
        return markdown
    add_engine_flags(shared := argparse.ArgumentParser(add_help=False))
    sections = _sections(_parser(), {action.dest for action in shared._actions})
    markdown = markdown.replace("<!-- engine flags -->", _table(shared._actions))
    return markdown.replace("<!-- commands -->", "\n\n".join(sections))


def _sections(parser, engine_flags):
    about, *examples = re.split(r"\nexamples?:[ \n]", parser.description)
    yield f"{'#' * max(2, len(parser.prog.split()))} {parser.prog}"
    yield html.escape(about)
    yield from (f"```sh\n{textwrap.dedent(each).strip()}\n```" for each in examples)

    own, commands, takes_engine_flags = [], [], False
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            commands += action.choices.values()
        elif action.dest in engine_flags and parser.get_default("engine") is None:
            takes_engine_flags = True
        elif action.dest != "help" or parser.prog == "dryas":
            own.append(action)
    if own:
        yield _table(own)
    if takes_engine_flags:
        yield "It also takes the [engine flags](#engine-flags)."
    for command in commands:
        yield from _sections(command, engine_flags)


def _table(actions):
    return "\n".join(["| argument | meaning |", "|---|---|", *map(_row, actions)])


def _row(action):
    value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
    value += " ..." * (action.nargs in ("+", "*"))
    spellings = [
        *action.option_strings[:-1],
        " ".join([*action.option_strings[-1:], value]).strip(),
    ]
    required = " (required)" if action.required and action.option_strings else ""
    return f"| {', '.join(f'`{each}`' for each in spellings)} | {action.help}{required} |"
