"""`re.Match`, and the searches that give one after another."""

from __future__ import annotations

import re
from typing import Any

from dryas.compiler.library.regex.analysis import Parsed
from dryas.compiler.library.regex.characters import parser
from dryas.compiler.library.regex.matcher import SEARCH, Matcher, marks_found
from dryas.compiler.library.text import Writer
from dryas.compiler.library.text.scanning import find_byte
from dryas.compiler.library.text.strings import String
from dryas.compiler.library.tuples import as_dict
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import (
    accumulated,
    each,
    first,
    folded,
    give_up,
    is_known,
    select,
    unsupported,
)
from dryas.compiler.lowering.records import count_of, joined, repeated
from dryas.compiler.registry import Immutable, bounded, intrinsic, outlined, stands_for
from dryas.compiler.types import UNKNOWN, Value, static, struct

_BACKSLASH = ord("\\")

_matcher = folded(Matcher)
_number_named = folded(lambda parsed, name: parsed.pattern.groupindex.get(name, -1))


@intrinsic()
def numbers_of(b: Builder, parsed: Value) -> Value:
    """Of its groups, from 1."""
    return struct(tuple, map(b.constant, range(1, b.known(parsed).groups + 1)))


@intrinsic()
def names_and_numbers(b: Builder, parsed: Value) -> Value:
    index = b.known(parsed).pattern.groupindex
    return struct(tuple, (struct(tuple, map(b.constant, own)) for own in (index, index.values())))


@intrinsic()
def _is_certain(b: Builder, parsed: Value, number: Value) -> Value:
    """Whether the group takes part in every match, so that it is never None."""
    known: Parsed = b.known(parsed)
    return b.constant(b.known(number) in known.certain or len(known.certain) > known.groups)


@intrinsic()
def _parts_of(b: Builder, parsed: Value, template: Value) -> Value:
    """Its text and the numbers of its groups, in order. None if it varies."""
    if (source := b.known(template, may_pin=True)) is UNKNOWN:
        return static(None)
    try:
        parts = parser.parse_template(source, b.known(parsed).pattern)
    except (re.error, IndexError) as error:
        b.unsupported(str(error))
    if isinstance(parts, tuple):  # before Python 3.12
        numbers, texts = dict(parts[0]), parts[1]
        parts = [numbers.get(at, text) for at, text in enumerate(texts)]
    return struct(tuple, (b.constant(part) for part in parts if part or part == 0))


def template_of(parsed: Any, text: Any, template: String) -> Any:
    text.alike(template)
    if (parts := _parts_of(parsed, template)) is not None:
        return parts
    _check_varying(template.view(), parsed.groups)
    return (_Varying(template.view()),)


class _Varying(Immutable):
    """A template that only the running code has."""

    source: Any


@outlined
@bounded
def _check_varying(template: Any, groups: int) -> None:
    data, size, at = template.data, template.size, 0
    while (distance := find_byte(data + at, size - at, _BACKSLASH)) >= 0:
        at += distance + 2
        number = data[at - 1] - ord("0") if at <= size else 0
        if not (0 < number <= groups and number < 10) or (at < size and 48 <= data[at] <= 57):
            give_up(r"a replacement that varies has an escape other than \1 to \9")


class Subject(Immutable):
    """A pattern, and the part of a text in which it is sought."""

    parsed: Any
    text: Any
    pos: int
    endpos: int
    start: int  # the same two, as offsets
    end: int

    def marks(self, mode: Any, at: int, barred: int) -> Any:
        return marks_found(_matcher(self.parsed, mode), self.text.data, at, self.end, barred)

    def found(self, mode: Any) -> Match | None:
        marks = self.marks(mode, self.start, -1)
        return None if marks[1] < 0 else Match(self.parsed, self, marks, self.start, self.pos)

    def piece(self, marks: Any, number: int, default: Any) -> Any:
        if _is_certain(self.parsed, number) or marks[2 * number + 1] >= 0:
            return self.text.piece(marks[2 * number], marks[2 * number + 1])
        return default

    def pieces(self, marks: Any, numbers: Any, default: Any) -> Any:
        count = count_of(numbers)
        return each(self.piece, repeated(marks, count), numbers, repeated(default, count))

    def nothing(self) -> Any:
        return self.text.made(self.text.data, 0, 0)

    def expand(self, marks: Any, parts: Any, writer: Writer) -> None:
        accumulated(_expanded, (self, marks, writer), parts)


def _expanded(so_far: Any, part: Any) -> Any:
    subject, marks, writer = so_far[0], so_far[1], so_far[2]
    if isinstance(part, int):
        writer.add(subject.piece(marks, part, subject.nothing()))
    elif not isinstance(part, _Varying):
        writer.add(part)
    elif not subject.parsed.groups:
        writer.add(part.source)
    else:
        _expand_varying(subject, marks, part.source, writer)
    return so_far


@bounded
def _expand_varying(subject: Subject, marks: Any, template: Any, writer: Writer) -> None:
    at = 0
    while at < template.size:
        if template.data[at] == _BACKSLASH:
            at += 1
            writer.add(subject.piece(marks, template.data[at] - ord("0"), subject.nothing()))
        else:
            writer.add_byte(template.data[at])
        at += 1


def subject_of(parsed: Any, string: String | None, pos: int | None, endpos: int | None) -> Subject:
    if string is None:
        raise TypeError
    if not isinstance(string, str if parsed.is_text else bytes):
        unsupported("the pattern is for another kind of string")
    text = string.view()
    low, start = (0, 0) if pos is None else _within(text, pos)
    high, end = (text.length, text.size) if endpos is None else _within(text, endpos)
    if endpos is not None and low > high:
        give_up("its pos is after its endpos")
    return Subject(parsed, text, low, high, start, end)


def _within(text: Any, index: int) -> tuple[int, int]:
    index = select(index < 0, 0, select(index > text.length, text.length, index))
    return index, text.offset_of(index)


@stands_for(re.Match)
class Match(Immutable):
    __by_item__ = True
    parsed: Any
    subject: Subject
    marks: Any
    near_offset: int  # a place from which to count characters, to tell a position
    near_index: int

    def number_of(self, group: int | String) -> int:
        if isinstance(group, int):
            number = group
        elif is_known(group):
            number = _number_named(self.parsed, group)
        else:
            names, numbers = names_and_numbers(self.parsed)
            number = first(lambda name, own: own if name == group else None, names, numbers) or -1
        if number < 0 or number > self.parsed.groups:
            raise IndexError
        return number

    def __getitem__(self, group: Any) -> Any:
        return self.subject.piece(self.marks, self.number_of(group), None)

    def group(self, *groups: Any) -> Any:
        if count_of(groups) > 1:
            return each(self.__getitem__, groups)
        return self[groups[0] if count_of(groups) else 0]

    def groups(self, default: Any = None) -> Any:
        return self.subject.pieces(self.marks, numbers_of(self.parsed), default)

    def groupdict(self, default: Any = None) -> Any:
        names, numbers = names_and_numbers(self.parsed)
        return as_dict(self.subject.pieces(self.marks, numbers, default), names)

    def position(self, offset: int) -> int:
        text = self.subject.text
        if text.is_bytewise or offset < 0:
            return offset
        low = select(offset < self.near_offset, offset, self.near_offset)
        count = text.length_between(low, offset + self.near_offset - low)
        return int(self.near_index + select(offset < self.near_offset, -count, count))

    def start(self, group: Any = 0, /) -> int:
        return self.position(self.marks[2 * self.number_of(group)])

    def end(self, group: Any = 0, /) -> int:
        return self.position(self.marks[2 * self.number_of(group) + 1])

    def span(self, group: Any = 0, /) -> tuple[int, int]:
        return self.start(group), self.end(group)

    def expand(self, template: Any) -> Any:
        text, writer = self.subject.text, Writer()
        self.subject.expand(self.marks, template_of(self.parsed, text, template), writer)
        return writer.like(text)

    @property
    def regs(self) -> Any:
        return each(self.span, joined((0,), numbers_of(self.parsed)))

    @property
    def lastindex(self) -> Any:
        return self.marks[-1] if self.parsed.groups and self.marks[-1] > 0 else None

    @property
    def lastgroup(self) -> Any:
        names, numbers = names_and_numbers(self.parsed)
        return first(lambda name, own: name if own == self.marks[-1] else None, names, numbers)

    @property
    def string(self) -> Any:
        return self.subject.text

    @property
    def pos(self) -> int:
        return self.subject.pos

    @property
    def endpos(self) -> int:
        return self.subject.endpos

    @property
    def re(self) -> Any:
        return self.parsed.pattern


class Searches:
    """The marks of each match. One that is empty is not followed by another at the same place."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.at, self.barred = subject, subject.start, -1
        self.near_offset, self.near_index = subject.start, subject.pos

    def __iter__(self) -> Searches:
        return self

    def __next__(self) -> Any:
        marks = self.subject.marks(SEARCH, self.at, self.barred)
        if marks[1] < 0:
            raise StopIteration
        self.at, self.barred = marks[1], select(marks[0] == marks[1], marks[1], -1)
        return marks

    @bounded
    def match_of(self, marks: Any) -> Match:
        """Characters are counted on from the match before, so that the whole takes linear time."""
        subject = self.subject
        self.near_index += subject.text.length_between(self.near_offset, marks[0])
        self.near_offset = marks[0]
        return Match(subject.parsed, subject, marks, self.near_offset, self.near_index)


class Matches(Searches):
    def __next__(self) -> Match:
        return self.match_of(Searches.__next__(self))
