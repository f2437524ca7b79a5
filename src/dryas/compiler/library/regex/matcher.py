"""Writes the code that matches one pattern, by backtracking.

The code of each node has two ways in and two ways out. It is entered to match, and *resumed* to
match in its next way; it goes on to the next node, or *fails*, which resumes the node before. Each
method here takes the block to fail to, and returns the block that resumes it. One that has no
other way to match returns `fail` itself, so backtracking jumps straight past it.

A node keeps what it needs for resuming in variables of its own. Only a loop needs a stack, on which
it saves its body's variables before each turn.
"""

from __future__ import annotations

import re
from typing import Any

from dryas.compiler.library.regex import analysis, scanning, syntax
from dryas.compiler.library.regex.analysis import Parsed, first
from dryas.compiler.library.regex.characters import ANYTHING, END, first_bytes
from dryas.compiler.library.regex.cursor import Cursor
from dryas.compiler.library.regex.syntax import Greed, Node, Nodes
from dryas.compiler.lowering.assembly import Block
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.registry import intrinsic, outlined
from dryas.compiler.types import INT, Value, struct

MATCH, FULLMATCH, SEARCH = "match", "fullmatch", "search"

_EMPTY_TEXT_HAS_NO_INSIDE = re.match(r"\B", "") is None  # before Python 3.14


class Matcher:
    """A pattern, and which of the three ways to apply it."""

    def __init__(self, parsed: Parsed, mode: str) -> None:
        self.parsed, self.mode = parsed, mode


@outlined
def marks_found(matcher: Any, data: Any, at: int, end: int, barred: int) -> Any:
    """The offsets at which each group starts and stops, or -1; and then the last group to close.

    The whole match is group 0. It may not stop at `barred`.
    """
    return _marks_found(matcher, data, at, end, barred)


@intrinsic()
def _marks_found(
    b: Builder, matcher: Value, data: Value, at: Value, end: Value, barred: Value
) -> Value:
    known: Matcher = b.known(matcher)
    writer = _Writer(b, data, at, end, known.parsed)
    writer.whole(known.mode, barred.operand)
    return struct(tuple, [Value(INT, (writer.get(each),)) for each in writer.marks])


class _Writer(Cursor):
    """`follow` is the characters at which the rest of the pattern could match."""

    def __init__(self, b: Builder, data: Value, at: Value, end: Value, parsed: Parsed) -> None:
        super().__init__(b, data, at, end)
        self.parsed, self.depth = parsed, 0  # of loops
        self.marks = [self.variable(-1) for _ in range(2 * parsed.groups + 3)]

    def whole(self, mode: str, barred: str) -> None:
        code, nodes, (start, stop) = self.code, self.parsed.nodes, self.marks[:2]
        done = code.new_block()
        with self.aside() as fail:
            self.set(stop, -1)
            code.jump(done)
        if mode == SEARCH and not analysis.is_anchored(nodes):
            fail = self.search(start, fail)
        self.set(start, self.get(self.at))
        fail = self.sequence(nodes, END if mode == FULLMATCH else ANYTHING, fail)
        at = self.get(self.at)
        if mode == FULLMATCH:
            self.require(self.compare(at, "eq", self.end), fail)
        elif mode == SEARCH and self.parsed.may_be_empty:
            self.require(self.compare(at, "ne", barred), fail)
        self.set(stop, at)
        self.enter(done)

    def search(self, start: str, fail: Block) -> Block:
        nodes, again = self.parsed.nodes, self.enter()
        opening = self.shared(scanning.Opening, self.parsed)
        self.set(self.at, self.scan(scanning.next_start, opening, self.get(self.at)))
        with self.aside() as resume:
            self.require(self.compare(tried := self.get(start), "slt", self.end), fail)
            self.burn_fuel()
            self.set(self.at, tried)
            self.skip(analysis.opening_run(nodes))
            self.require(self.compare(self.get(self.at), "eq", tried), again)
            self.add(self.at, 1)
            self.code.jump(again)
        return resume

    def sequence(self, nodes: Nodes, follow: int, fail: Block) -> Block:
        follows = [follow]
        for node in reversed(nodes[1:]):
            follows.append(first([node], follows[-1]))
        for node in nodes:
            fail = self.node(node, follows.pop(), fail)
        return fail

    def node(self, node: Node, follow: int, fail: Block) -> Block:
        match node:
            case syntax.Run():
                return self.run(node, follow, fail)
            case syntax.Loop():
                return self.loop(node, follow, fail)
            case syntax.Branch(alternatives):
                return self.branch(alternatives, follow, fail)
            case syntax.Condition(alternatives, number):
                return self.condition(alternatives, number, follow, fail)
            case syntax.Group(body, number):
                return self.group(body, number, follow, fail)
            case syntax.Atomic(body):
                return self.atomic(body, fail)
            case syntax.Look():
                return self.look(node, fail)
            case syntax.Literal():
                self.literal(node.content, fail)
            case syntax.Edge():
                self.edge(node, fail)
            case syntax.Boundary(word, is_wanted):
                if not is_wanted and _EMPTY_TEXT_HAS_NO_INSIDE:
                    self.require(self.compare(self.end, "ne", 0), fail)
                alphabet = self.shared(scanning.Alphabet, word)
                found = self.scan(scanning.is_boundary, alphabet, self.get(self.at))
                self.require(self.code.emit(f"icmp eq i1 {found}, {int(is_wanted)}"), fail)
            case syntax.Reference(number, flags):
                start, stop = map(self.get, self.marks[2 * number : 2 * number + 2])
                self.require(self.compare(stop, "sge", 0), fail)
                at, how = self.get(self.at), self.b.constant(flags)
                self.move_to(self.scan(scanning.end_of_copy, how, at, start, stop), fail)
        return fail

    def run(self, run: syntax.Run, follow: int, fail: Block) -> Block:
        characters, spare = run.characters, run.most and run.most - run.least
        is_final = spare == 0 or run.greed is Greed.POSSESSIVE_REPEAT or not characters & follow
        if run.greed is Greed.MIN_REPEAT and not is_final:
            self.steps(characters, run.least, fail)
            return self.lazy_run(characters, spare, follow, fail)
        if run.least == 1 and spare is None:  # `+`, whose first character needs no step of its own
            floor = self.variable(self.code.emit(f"add i64 {self.get(self.at)}, 1"))
            self.skip(characters)
            self.require(self.compare(self.get(self.at), "sge", self.get(floor)), fail)
        else:
            self.steps(characters, run.least, fail)
            floor = self.variable(self.get(self.at))
            self.skip(characters, spare)
        if is_final:
            return fail
        reached, onward = self.variable(self.get(self.at)), self.enter()
        with self.aside() as resume:
            self.require(self.compare(at := self.add(reached, -1), "sge", self.get(floor)), fail)
            self.require(self.is_among(self.byte(at), first_bytes(characters & follow)), resume)
            self.set(self.at, at)
            self.burn_fuel()
            self.code.jump(onward)
        return resume

    def lazy_run(self, characters: int, most: int | None, follow: int, fail: Block) -> Block:
        left, again = self.variable(most or 0), self.enter()
        if most is None:
            self.skip(characters & ~follow)
        reached = self.variable(self.get(self.at))
        with self.aside() as resume:
            if most is not None:
                self.require(self.compare(self.add(left, -1), "sge", 0), fail)
            self.set(self.at, self.get(reached))
            self.step(characters, fail)
            self.burn_fuel()
            self.code.jump(again)
        return resume

    def loop(self, loop: syntax.Loop, follow: int, fail: Block) -> Block:
        """A turn that it could do without is its last, if that matches nothing."""
        code = self.code
        turn, leave, undo, turn_failed, body = (code.new_block() for _ in range(5))
        turns, last_start = self.variable(0), self.variable(-1)
        head = self.enter()
        reached = self.variable(self.get(self.at))
        self.require(self.compare(self.get(turns), "sge", loop.least), turn)
        code.jump(leave if loop.is_lazy else (optional_turn := code.new_block()))
        with self.aside(None if loop.is_lazy else optional_turn) as optional_turn:
            otherwise = undo if loop.is_lazy else leave
            self.set(self.at, at := self.get(reached))
            self.require(self.compare(at, "ne", self.get(last_start)), otherwise)
            if loop.most is not None:
                self.require(self.compare(self.get(turns), "slt", loop.most), otherwise)
            code.jump(turn)

        code.block, known = body, len(self.variables)
        self.depth += 1
        resume_body = self.sequence(loop.body, first(loop.body, follow) | follow, turn_failed)
        self.depth -= 1
        code.jump(head)
        saved = [self.at, last_start, *self.variables[known:]]

        code.block = turn
        self.push(saved)
        is_optional = self.compare(self.add(turns, 1), "sgt", loop.least)
        self.set(last_start, code.emit(f"select i1 {is_optional}, i64 {self.get(self.at)}, i64 -1"))
        self.burn_fuel()
        code.jump(body)

        code.block = turn_failed
        self.pop(saved)
        self.require(self.compare(self.add(turns, -1), "sge", loop.least), undo)
        code.jump(undo if loop.is_lazy else leave)

        code.block = undo
        self.require(self.compare(self.get(turns), "sgt", 0), fail)
        code.jump(resume_body)
        code.block = leave
        return optional_turn if loop.is_lazy else undo

    def branch(self, alternatives: list[Nodes], follow: int, fail: Block) -> Block:
        """The next byte chooses the first alternative that could match."""
        code, entries = self.code, [self.code.new_block() for _ in alternatives]
        openings = [_symbols(first(each, follow)) for each in alternatives]
        arriving, cases, at_the_end = [0] * len(entries), [], fail
        for symbol in range(_AT_THE_END + 1):
            if (index := _next_with(openings, 0, 1 << symbol)) is not None:
                arriving[index] |= 1 << symbol
                if symbol == _AT_THE_END:
                    at_the_end = entries[index]
                elif index < len(entries) - 1:
                    cases.append(f"i64 {symbol}, label {entries[index].label}")
        start = self.variable(at := self.get(self.at))
        self.require(self.compare(at, "slt", self.end), at_the_end)
        code.do(f"switch i64 {self.byte(at)}, label {entries[-1].label} [{' '.join(cases)}]")
        fails = []
        for index, entry in enumerate(entries):
            later = _next_with(openings, index + 1, arriving[index])
            fails.append(fail if later is None else entries[later])
            if later is not None:
                arriving[later] |= arriving[index]
            with self.aside(entry):
                self.set(self.at, self.get(start))
        return self.one_of(alternatives, entries, fails, follow)

    def condition(self, alternatives: list[Nodes], number: int, follow: int, fail: Block) -> Block:
        entries = self.code.fork(self.compare(self.get(self.marks[2 * number + 1]), "sge", 0))
        return self.one_of(alternatives, list(entries), [fail, fail], follow)

    def one_of(
        self, alternatives: list[Nodes], entries: list[Block], fails: list[Block], follow: int
    ) -> Block:
        """To resume it is to resume the alternative that was taken."""
        code, onward, resumes = self.code, self.code.new_block(), dict[Block, int]()
        taken = self.variable()
        for nodes, code.block, fail in zip(alternatives, entries, fails, strict=True):
            self.set(taken, resumes.setdefault(self.sequence(nodes, follow, fail), len(resumes)))
            code.jump(onward)
        code.block, (resume, *others) = onward, resumes
        if not others:
            return resume
        with self.aside() as chooser:
            self.burn_fuel()
            cases = " ".join(f"i64 {resumes[each]}, label {each.label}" for each in others)
            code.do(f"switch i64 {self.get(taken)}, label {resume.label} [{cases}]")
        return chooser

    def group(self, body: Nodes, number: int, follow: int, fail: Block) -> Block:
        if self.depth or number not in self.parsed.certain:  # or else it is bound to be set again
            fail = self.restoring([number], fail)
        self.set(self.marks[2 * number], self.get(self.at))
        resume = self.sequence(body, follow, fail)
        self.set(self.marks[2 * number + 1], self.get(self.at))
        self.set(self.marks[-1], number)
        return resume

    def restoring(self, groups: list[int], fail: Block) -> Block:
        """A block that puts these back as they are now, and then fails."""
        if not groups:
            return fail
        marks = [self.marks[2 * number + side] for number in groups for side in (0, 1)]
        copies = {mark: self.variable(self.get(mark)) for mark in [*marks, self.marks[-1]]}
        with self.aside() as restore:
            for mark, copy in copies.items():
                self.set(mark, self.get(copy))
            self.code.jump(fail)
        return restore

    def atomic(self, body: Nodes, fail: Block) -> Block:
        resume = self.restoring(syntax.groups_in(body), fail)
        self.once(body, fail)
        return resume

    def once(self, body: Nodes, fail: Block) -> None:
        """It is never resumed, so its variables and what it has on the stack are forgotten."""
        top, known = self.get(self.top), len(self.variables)
        self.sequence(body, ANYTHING, fail)
        self.set(self.top, top)
        del self.variables[known:]

    def look(self, look: syntax.Look, fail: Block) -> Block:
        at, restore = self.get(self.at), self.restoring(syntax.groups_in(look.body), fail)
        absent = fail if look.is_wanted else self.code.new_block()
        if self.parsed.is_text and look.behind:
            self.step_back(look.behind, absent)
        else:
            self.move_to(self.add(self.at, -look.behind), absent)
        self.once(look.body, absent)
        if not look.is_wanted:
            self.code.jump(restore)
            self.code.block = absent
        self.set(self.at, at)
        return restore if look.is_wanted else fail


_AT_THE_END = 256  # in place of a byte


def _symbols(characters: int) -> int:
    return first_bytes(characters) | bool(characters & END) << _AT_THE_END


def _next_with(openings: list[int], start: int, symbols: int) -> int | None:
    return next((at for at in range(start, len(openings)) if openings[at] & symbols), None)
