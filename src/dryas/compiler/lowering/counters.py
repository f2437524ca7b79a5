"""An int that starts small and moves only by small steps would take years to overflow.

So it needs no check; and without one, LLVM can count what passes a test with no branch.
"""

from __future__ import annotations

from collections import defaultdict

from dryas.compiler.lowering.assembly import Phi, Routine

LONGEST_STEP = 16
_FARTHEST_START = 2**62


class Step:
    """A call of one of LLVM's checked sums. Whether it can overflow is known only at the end."""

    def __init__(self, code: Routine, name: str, source: str, amount: int) -> None:
        self._code, self.source = code, source
        self._call = f"@llvm.s{name}.with.overflow.i64(i64 {source}, i64 {amount})"
        self._unchecked = f"{name} nsw i64 {source}, {amount}"
        self.name, self.overflows = code.new_name(), code.new_name()

    def __str__(self) -> str:
        name = self.name
        if self._code.counters is None:
            self._code.counters = _counters_in(self._code)
        if name in self._code.counters:
            return f"{name} = {self._unchecked}\n{self.overflows} = and i1 0, 0"
        return (
            f"{name}.both = call {{i64, i1}} {self._call}\n"
            f"{name} = extractvalue {{i64, i1}} {name}.both, 0\n"
            f"{self.overflows} = extractvalue {{i64, i1}} {name}.both, 1"
        )


def _counters_in(code: Routine) -> set[str]:
    """The steps and phis that nothing leads to but one another and small constants."""
    counters, users = set(), defaultdict(list)
    for line in code.lines():
        if isinstance(line, Phi | Step):
            counters.add(line.name)
            for source in [line.source] if isinstance(line, Step) else dict(line.sources):
                users[source].append(line.name)
    doubtful = [each for each in users if each not in counters and not _is_small(each)]
    while doubtful:
        lost = counters.intersection(users[doubtful.pop()])
        counters -= lost
        doubtful += lost
    return counters


def _is_small(operand: str) -> bool:
    """`undef` is the part of a union's member that is not there."""
    return operand == "undef" or (
        operand.removeprefix("-").isdecimal() and abs(int(operand)) <= _FARTHEST_START
    )
