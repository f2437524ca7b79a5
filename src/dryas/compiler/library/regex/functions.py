"""The functions of `re`, and the methods of a compiled pattern."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from dryas.compiler.library.lists import List
from dryas.compiler.library.regex.analysis import Parsed
from dryas.compiler.library.regex.guesses import MOST, guessed_patterns
from dryas.compiler.library.regex.matcher import FULLMATCH, MATCH, SEARCH
from dryas.compiler.library.regex.matches import (
    Matches,
    Searches,
    Subject,
    numbers_of,
    subject_of,
    template_of,
)
from dryas.compiler.library.text import Writer
from dryas.compiler.library.text.strings import String
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import first, folded, give_up, is_known
from dryas.compiler.lowering.records import count_of, repeated
from dryas.compiler.registry import bounded, implements, intrinsic, methods_of, outlined
from dryas.compiler.types import UNKNOWN, Value, struct

_WHOLE: Any = object()  # in place of a position that was not given
_IS_SPECIAL: Any = np.array([re.escape(chr(code)) != chr(code) for code in range(256)]).data

_parsed = folded(Parsed)
_attribute = folded(getattr)
_escaped_now = folded(re.escape)


@folded
def _compiled_now(pattern: Any, flags: Any) -> re.Pattern[Any]:
    if flags & re.DEBUG:
        raise NotImplementedError("it prints the pattern")
    return re.compile(pattern, flags)


@intrinsic()
def _compiled(b: Builder, pattern: Value, flags: Value) -> Value:
    if b.known(pattern, may_pin=True) is not UNKNOWN:
        return b.apply(_compiled_now, pattern, flags)
    if not (guesses := guessed_patterns(b)):
        b.unsupported("its pattern is neither constant nor captured")
    if len(guesses) > MOST:
        b.unsupported(f"its pattern is one of more than {MOST}")
    return b.apply(_compiled_among, struct(tuple, map(b.constant, guesses)), pattern, flags)


def _compiled_among(guesses: Any, pattern: Any, flags: Any) -> Any:
    count = count_of(guesses)
    found = first(_compiled_if_right, guesses, repeated(pattern, count), repeated(flags, count))
    if found is None:
        give_up("its pattern was not foreseen")
    return found


def _compiled_if_right(guess: Any, pattern: Any, flags: Any) -> Any:
    return _compiled_now(guess, flags) if guess == pattern else None


@methods_of(re.Pattern)
class Pattern:
    def match(self, string: Any, pos: Any = _WHOLE, endpos: Any = _WHOLE) -> Any:
        return _subject(self, string, pos, endpos).found(MATCH)

    prefixmatch = match  # its other name, from Python 3.15

    def fullmatch(self, string: Any, pos: Any = _WHOLE, endpos: Any = _WHOLE) -> Any:
        return _subject(self, string, pos, endpos).found(FULLMATCH)

    def search(self, string: Any, pos: Any = _WHOLE, endpos: Any = _WHOLE) -> Any:
        return _subject(self, string, pos, endpos).found(SEARCH)

    def finditer(self, string: Any, pos: Any = _WHOLE, endpos: Any = _WHOLE) -> Any:
        return Matches(_subject(self, string, pos, endpos))

    def findall(self, string: Any, pos: Any = _WHOLE, endpos: Any = _WHOLE) -> Any:
        subject, found = _subject(self, string, pos, endpos), List(16)
        parsed = subject.parsed
        for marks in Searches(subject):
            if parsed.groups > 1:
                found.append(subject.pieces(marks, numbers_of(parsed), subject.nothing()))
            else:
                found.append(subject.piece(marks, parsed.groups, subject.nothing()))
        return found

    @bounded
    def split(self, string: Any, maxsplit: int = 0) -> Any:
        subject, parts, done, count = _subject(self, string), List(16), 0, 0
        text = subject.text
        if maxsplit >= 0:
            for marks in Searches(subject):
                parts.append(text.piece(done, marks[0]))
                if subject.parsed.groups:
                    parts.extend(subject.pieces(marks, numbers_of(subject.parsed), None))
                done, count = marks[1], count + 1
                if count == maxsplit:
                    break
        parts.append(text.piece(done, text.size))
        return parts

    def sub(self, repl: Any, string: Any, count: int = 0) -> Any:
        return _replaced(_subject(self, string), repl, count)[0]

    def subn(self, repl: Any, string: Any, count: int = 0) -> Any:
        return _replaced(_subject(self, string), repl, count)

    @property
    def pattern(self) -> Any:
        return _attribute(self, "pattern")

    @property
    def flags(self) -> Any:
        return _attribute(self, "flags")

    @property
    def groups(self) -> Any:
        return _attribute(self, "groups")


def _subject(pattern: Any, string: Any, pos: Any = _WHOLE, endpos: Any = _WHOLE) -> Subject:
    return subject_of(_parsed(pattern), string, _position(pos), _position(endpos))


def _position(index: Any) -> Any:
    if index is None:
        raise TypeError
    return None if index is _WHOLE else index


@bounded
def _replaced(subject: Subject, replacement: Any, most: int) -> tuple[Any, int]:
    text, searches, done, count = subject.text, Searches(subject), 0, 0
    is_template = isinstance(replacement, String)
    parts = template_of(subject.parsed, text, replacement) if is_template else ()
    if not is_template and not callable(replacement):
        raise TypeError
    writer = Writer(text.size + 16)
    if most >= 0:
        for marks in searches:
            writer.add(text.piece(done, marks[0]))
            if is_template:
                subject.expand(marks, parts, writer)
            elif (piece := replacement(searches.match_of(marks))) is not None:
                writer.add(text.alike(piece))
            done, count = marks[1], count + 1
            if count == most:
                break
    if not count:
        return text, 0
    writer.add(text.piece(done, text.size))
    return writer.like(text), count


@implements(re.compile)
def compiled(pattern: Any, flags: Any = 0) -> Any:
    return _compiled(pattern, flags)


@implements(re.escape)
def escape(pattern: String) -> Any:
    return _escaped_now(pattern) if is_known(pattern) else _escaped(pattern.view())


@outlined
def _escaped(text: Any) -> Any:
    writer = Writer()
    for at in range(text.size):
        if _IS_SPECIAL[text.data[at]]:
            writer.add_byte(ord("\\"))
        writer.add_byte(text.data[at])
    return writer.like(text)


@implements(re.match)
def match(pattern: Any, string: Any, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).match(string)


@implements(re.fullmatch)
def fullmatch(pattern: Any, string: Any, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).fullmatch(string)


@implements(re.search)
def search(pattern: Any, string: Any, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).search(string)


@implements(re.finditer)
def finditer(pattern: Any, string: Any, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).finditer(string)


@implements(re.findall)
def findall(pattern: Any, string: Any, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).findall(string)


@implements(re.split)
def split(pattern: Any, string: Any, maxsplit: Any = 0, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).split(string, maxsplit)


@implements(re.sub)
def sub(pattern: Any, repl: Any, string: Any, count: Any = 0, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).sub(repl, string, count)


@implements(re.subn)
def subn(pattern: Any, repl: Any, string: Any, count: Any = 0, flags: Any = 0) -> Any:
    return _compiled(pattern, flags).subn(repl, string, count)
