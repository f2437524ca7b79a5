"""A command line with `{}` for the input. No shell reads it, so a file's name stays an argument."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dryas.apps.programs.receipts import Seen, digest_of_set, look_at
from dryas.errors import InputError

_PLACEHOLDER = re.compile(r"\{(\.?)\}")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_PLAIN_WORD = re.compile(r"[\w./=:,+@%{}-]*")
_SCRIPTS = (".py", ".sh", ".pl", ".r", ".rb", ".jl", ".js", ".jar")
_OF_A_PROCESS = "/dev/", "/proc/"  # such as /dev/stdout
_SHELL_REMEDY = """pass the name to a shell yourself, as in: sh -c 'sort "$1" > sorted' sh {}"""


@dataclass(frozen=True)
class Command:
    typed: tuple[str, ...]
    words: tuple[str, ...]  # with the program and scripts made absolute
    # The driver looks at these once, for all inputs.
    files: dict[str, Seen]  # the program, and the other files that it names
    file_sets: dict[str, str]  # a digest for each absolute path that stands for many files

    def arguments(self, name: str) -> list[str]:
        """`{}` is the name, and `{.}` is that without its last suffix."""
        name = f"./{name}" if name.startswith("-") else name

        def filled(placeholder: re.Match[str]) -> str:
            return os.path.splitext(name)[0] if placeholder[1] else name

        return [_PLACEHOLDER.sub(filled, word) for word in self.words]

    def check_name(self, name: str) -> None:
        """Inside a longer text, such as a shell's script, an odd name could become code."""
        for word in self.typed:
            in_text = _PLACEHOLDER.search(word) and not _PLAIN_WORD.fullmatch(word)
            if in_text and not re.fullmatch(r"[\w.+@%-]+", name):
                raise InputError(f"the name {name!r} is not safe inside {word!r}; {_SHELL_REMEDY}")


def parse(command: str | Sequence[str | os.PathLike[str]]) -> Command:
    typed = _split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
    if not typed:
        raise InputError("the command is empty; give one such as 'wc -l {}'")
    if not any(map(_PLACEHOLDER.search, typed)):
        typed.append("{}")
    if (program := shutil.which(os.path.expanduser(typed[0]))) is None:
        raise InputError(
            f"there is no program {typed[0]!r} that can be run; install it, or give its path"
        )
    words, file_sets = [os.path.abspath(program)], {}
    in_place, copied = {typed[0]: words[0]}, {}
    for word in typed[1:]:
        option, value = re.fullmatch(r"((?:[-\w]+=)?)(.*)", word, re.DOTALL).groups()  # type: ignore[union-attr]
        value = os.path.expanduser(value) if value.startswith("~/") else value
        if os.path.isfile(value) and not os.path.isabs(value):
            # A script may import its neighbours; but any other file might be overwritten.
            if value.lower().endswith(_SCRIPTS) or ".." in Path(value).parts:
                value = os.path.abspath(value)
            else:
                copied[os.path.normpath(value)] = os.path.abspath(value)
        if os.path.isabs(value) and not value.startswith(_OF_A_PROCESS):
            if digest := digest_of_set(value):
                file_sets[value] = digest
            if os.path.isfile(value):
                in_place[word] = value
        words.append(option + value)
    try:
        copies = {name: look_at(path) for name, path in copied.items()}
        files = {name: look_at(path, is_copied=False) for name, path in in_place.items()} | copies
    except OSError as error:
        raise InputError(
            f"the command names {error.filename}, which cannot be read: {error.strerror}"
        ) from None
    return Command(tuple(typed), tuple(words), files, file_sets)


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
