"""A command line with placeholders. No shell reads it, so a name or a value stays an argument."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, pairwise

from dryas.errors import InputError, warn
from dryas.formats.names import listed

# As in GNU parallel, `/` drops the folders and `.` the last suffix. ${name} is a shell's own.
_PLACEHOLDER = re.compile(r"(?:(?<!\$)|(?=\{\.?\}))\{(?P<key>[^{}]*?)(?P<parts>/?\.?)\}")
# Not awk's {print}, nor a regular expression's A{3}.
_LOOKALIKE = re.compile(r"(?<!\$)(?!\{print\}|(?<=[A-Za-z\])])\{\d+\})\{(\+?[\w./#%-]+|=.*?=)\}")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_PLAIN_WORD = re.compile(r"[\w./=:,+@%{}-]*")
_SHELLS = "sh", "bash", "dash", "ksh", "zsh"
_SHELL_REMEDY = """pass the name to a shell yourself, as in: sh -c 'sort "$1" > sorted' sh {}"""

INPUT, NUMBER = "", "#"  # the keys of {} and {#}


@dataclass(frozen=True)
class Command:
    typed: tuple[str, ...]
    program: str  # its absolute path
    known: Mapping[str, str]  # from each spelling of a key to INPUT, NUMBER or a column

    def keys_in(self, *words: str) -> set[str]:
        found = (self._meaning(each)[0] for word in words for each in _PLACEHOLDER.finditer(word))
        return {key for key in found if key is not None}

    def filled(self, word: str, values: Mapping[str, str]) -> str:
        """Inside a longer text, such as a shell's script, an odd value could become code."""
        around = _PLACEHOLDER.sub(lambda each: each[0] * (self._meaning(each)[0] is None), word)
        is_plain = _PLAIN_WORD.fullmatch(around) and word != self.script

        def value_of(placeholder: re.Match[str]) -> str:
            key, parts = self._meaning(placeholder)
            if key is None:
                return placeholder[0]
            value = os.path.basename(values[key]) if "/" in parts else values[key]
            if not (is_plain or re.fullmatch(r"[\w./+@%-]+", value)):
                remedy = _SHELL_REMEDY.replace("{}", placeholder[0])
                raise InputError(f"{value!r} is not safe inside {word!r}; {remedy}")
            is_a_path = not ("/" in parts and placeholder.start())
            value = f"./{value}" if key == INPUT and is_a_path and value[0] == "-" else value
            return os.path.splitext(value)[0] if "." in parts else value

        return _PLACEHOLDER.sub(value_of, word)

    @cached_property
    def script(self) -> str | None:
        """The word that a shell is to run, if there is one."""
        after_a_shell = dropwhile(lambda word: os.path.basename(word) not in _SHELLS, self.typed)
        found = (word for option, word in pairwise(after_a_shell) if re.fullmatch(r"-\w*c", option))
        return next(found, None)

    @property
    def is_of_version_1(self) -> bool:
        """Whether it has only {} and {.}, which meant the same in the first records of runs."""
        return not self.keys_in(*(re.sub(r"\{\.?\}", "", word) for word in self.typed))

    def _meaning(self, placeholder: re.Match[str]) -> tuple[str | None, str]:
        """Its key, if it has one, and the parts of the value that it drops."""
        if (whole := placeholder[0][1:-1]) in self.known:  # a column such as No.
            return self.known[whole], ""
        key = placeholder["key"]
        return self.known.get(key, self.known.get(_plain(key))), placeholder["parts"]


def parse(command: str | Sequence[str | os.PathLike[str]], columns: Sequence[str]) -> Command:
    """`columns` are those of a sheet, if the runs are its rows."""
    typed = _split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
    if not typed:
        raise InputError("the command is empty; give one such as 'wc -l {}'")
    if (program := shutil.which(os.path.expanduser(typed[0]))) is None:
        raise InputError(
            f"there is no program {typed[0]!r} that can be run; install it, or give its path"
        )
    known = {_plain(name): name for name in columns if name} | {name: name for name in columns}
    known |= {INPUT: INPUT, NUMBER: NUMBER}
    parsed = Command(tuple(typed), os.path.abspath(program), known)
    choices = [f"{{{name}}}" for name in columns if name] or ["{}", "{.}", "{/}", "{/.}"]
    if columns and (not (keys := parsed.keys_in(*typed)) or INPUT in keys):
        raise InputError(f"with a sheet, the command takes its columns: {listed(choices, 30)}")
    lookalikes = (each[0] for word in typed for each in _LOOKALIKE.finditer(word))
    if odd := [text for text in dict.fromkeys(lookalikes) if not parsed.keys_in(text)]:
        warn(
            f"the program gets {listed(odd)} as it stands; the placeholders are "
            f"{listed([*choices, '{#}'], 30)}"
        )
    return parsed if parsed.keys_in(*typed) else replace(parsed, typed=(*typed, "{}"))


def _plain(name: str) -> str:
    """{read_1} stands for the column "Read 1"."""
    return name.casefold().replace(" ", "_")


def _split(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"the command cannot be read: {str(error).lower()}") from None
    if operator := re.search(r"[|&;<>`]|\$[\w({]", _QUOTED.sub("", command)):
        raise InputError(
            f"no shell runs the command, so {operator[0]!r} would mean nothing; what the program "
            f"prints is kept anyway, or {_SHELL_REMEDY}"
        )
    return words
