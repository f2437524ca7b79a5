"""Run a Python script with its queries on the chosen engine.

Flags before SCRIPT are dryas's, and all that follows it is the script's.

example:
  dryas run --workers 4 word_count.py books/
"""

import os
import runpy
import sys
import traceback
from argparse import REMAINDER, ArgumentParser, Namespace

from dryas.errors import InputError, MissingFileError


class ScriptError(Exception):
    """The script has failed, and its traceback has been printed."""


def add_arguments(parser: ArgumentParser) -> None:
    about = "the Python script, and its own arguments"
    parser.add_argument("script", nargs=REMAINDER, metavar="SCRIPT [ARGS]", help=about)


def main(arguments: Namespace) -> None:
    if not arguments.script:
        raise InputError("name the script to run; see dryas run --help")
    script = arguments.script[0]
    if not os.path.isfile(script):
        raise MissingFileError(f"{script} is not a file; check the path")
    sys.argv = arguments.script
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    try:
        runpy.run_path(script, run_name="__main__")
    except (InputError, BrokenPipeError):
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename != script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        raise ScriptError("".join(traceback.format_exception_only(error)).strip()) from None
