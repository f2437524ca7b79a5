"""A command line with placeholders. No shell reads it, so a name or a value stays an argument."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dryas.errors import InputError, warn
from dryas.formats.names import listed

# As in GNU parallel, `/` drops the folders and `.` the last suffix. ${name} is a shell's own.
_PLACEHOLDER = re.compile(r"(?:(?<!\$)|(?=\{\.?\}))\{(?P<key>[^{}]*?)(?P<parts>/?\.?)\}")
# Not awk's {print}, nor a regular expression's A{3}.
_LOOKALIKE = re.compile(r"(?<!\$)(?!\{print\}|(?<=[A-Za-z\])])\{\d+\})\{([\w./#%+-]+|=.*?=)\}")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_PLAIN_WORD = re.compile(r"[\w./=:,+@%{}-]*")
_SHELL_REMEDY = """pass the name to a shell yourself, as in: sh -c 'sort "$1" > sorted' sh {}"""

INPUT, NUMBER = "", "#"  # the keys of {} and {#}


@dataclass(frozen=True)
class Command:
    typed: tuple[str, ...]
    program: str  # its absolute path
    keys: Mapping[str, str]  # from the spellings in the command to INPUT, NUMBER or a column

    def filled(self, word: str, values: Mapping[str, str]) -> str:
        """Inside a longer text, such as a shell's script, an odd value could become code."""
        is_plain = _PLAIN_WORD.fullmatch(_PLACEHOLDER.sub(self._blanked, word))

        def value_of(placeholder: re.Match[str]) -> str:
            if (key := self.keys.get(placeholder["key"])) is None:
                return placeholder[0]
            value, parts = values[key], placeholder["parts"]
            value = os.path.basename(value) if "/" in parts else value
            if not (is_plain or re.fullmatch(r"[\w./+@%-]+", value)):
                what = "name" if key == INPUT else "value"
                raise InputError(
                    f"the {what} {value!r} is not safe inside {word!r}; {_SHELL_REMEDY}"
                )
            if (
                key == INPUT
                and value.startswith("-")
                and not ("/" in parts and placeholder.start())
            ):
                value = f"./{value}"
            return os.path.splitext(value)[0] if "." in parts else value

        return _PLACEHOLDER.sub(value_of, word)

    def has_placeholder(self, word: str) -> bool:
        return any(each["key"] in self.keys for each in _PLACEHOLDER.finditer(word))

    @property
    def is_of_version_1(self) -> bool:
        """Whether it has only {} and {.}, which meant the same in the first records of runs."""
        found = (each for word in self.typed for each in _PLACEHOLDER.finditer(word))
        return all(each[0] in ("{}", "{.}") for each in found if each["key"] in self.keys)

    def _blanked(self, placeholder: re.Match[str]) -> str:
        return "" if placeholder["key"] in self.keys else placeholder[0]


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
    spellings = {each["key"] for word in typed for each in _PLACEHOLDER.finditer(word)}
    keys = {
        s: known[s if s in known else _plain(s)] for s in spellings if {s, _plain(s)} & {*known}
    }
    choices = [f"{{{name}}}" for name in columns if name] or ["{}", "{.}", "{/}", "{/.}"]
    if columns and (INPUT in keys.values() or not keys):
        raise InputError(f"with a sheet, the command takes its columns: {listed(choices, 30)}")
    if not keys:
        typed, keys = [*typed, "{}"], {INPUT: INPUT}
    parsed = Command(tuple(typed), os.path.abspath(program), keys)
    lookalikes = (each[0] for word in typed for each in _LOOKALIKE.finditer(word))
    if odd := [text for text in dict.fromkeys(lookalikes) if not parsed.has_placeholder(text)]:
        warn(
            f"the program gets {listed(odd)} as it stands; the placeholders are "
            f"{listed([*choices, '{#}'], 30)}"
        )
    return parsed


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
