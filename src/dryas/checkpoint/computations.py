"""What a checkpoint keeps of a computation, to know it again: digests, each with a name.

The names are stored too, so they are part of the format.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from dryas.checkpoint.calls import Call
from dryas.checkpoint.canonical.digester import Digester, Findings, Skimmer
from dryas.checkpoint.canonical.forms import Form, Named
from dryas.checkpoint.canonical.settings import settings
from dryas.checkpoint.folder import Checkpoint
from dryas.checkpoint.inputs import Watched
from dryas.errors import CaptureError
from dryas.plan.nodes import Scan

Traits = list[tuple[str, str]]


@dataclass(frozen=True)
class Computation:
    use: str
    traits: Traits  # inner parts come first, so the first that differs is the cause
    findings: Findings
    input: str | None = None  # a cache's, which stands apart since it may grow
    sizes: str | None = None  # of the input, for which no key can stand

    @property
    def key(self) -> str:
        return short_digest([self.use, self.traits, self.input, self.sizes])

    @property
    def with_input(self) -> Traits:
        return [*self.traits, ("the input", str(self.input))]

    def identity(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("key", "use", "input", "sizes", "traits")}


@dataclass(frozen=True)
class Request:
    """A computation that asks for a checkpoint, and is digested only as far as that needs."""

    use: str
    parts: dict[str, Any]
    key: Any
    sizes: str
    digest: Callable[[], Computation]
    check_sizes: Callable[[Checkpoint], None] = lambda _: None  # where none were written down

    def computation(self) -> Computation:
        if (key := self.key) is None:
            return self.digest()
        findings = Findings()  # the items of a dict come first, so that a refusal can name one
        for name, value in (*(key.items() if isinstance(key, dict) else ()), ("the key", key)):
            Digester(findings).digest(Named(str(name), value))
        return replace(self.unchecked(), use=f"{self.use}, by key", traits=findings.traits)

    def unchecked(self) -> Computation:
        (skimmer := Skimmer()).digest(self.parts)
        return Computation(self.use, [], skimmer.findings, sizes=self.sizes)

    def vouches_for(self, key: str) -> bool:
        return isinstance(self.key, str) and self.key == key


def of_cache(calls: Sequence[Call], origins: dict[Scan, Watched]) -> Computation:
    """`origins` has the sources that have been read, and gets the others."""
    findings = Findings(origins)
    query = Digester(findings).of_calls(calls, with_input=False)
    traits = [*_with_settings(findings), ("the query", query.hex()[:32])]
    return Computation("cache", traits, findings, input_digest(calls, findings), cache_sizes(calls))


def input_digest(calls: Sequence[Call], findings: Findings) -> str:
    digester = Digester(Findings(findings.origins, classes=findings.classes))
    inputs = [digester.input_of(call) for call in calls if call.source]
    return digester.digest(Named("the input", Form("inputs", inputs))).hex()[:32]


def of_loop(initial: Any, step: Any, until: Any) -> Computation:
    findings = Findings()
    Digester(findings).digest(Named("the initial state", initial))
    findings.generators.clear()  # the state is where they belong
    for name, function in ("the step", step), ("until", until):
        Digester(findings).digest(Named(name, function))
    return Computation("loop", _with_settings(findings), findings, sizes=loop_sizes(initial))


def cache_sizes(calls: Sequence[Call]) -> str:
    sizes = []
    for source in (call.source for call in calls if call.source):
        sizes.append(len(source.parts))
        if source.counts is not None:
            sizes.append(sum(map(source.counts, source.parts)))
        sizes.append(sum(file.stamp.size for file in source.files))
    return short_digest(sizes)


def loop_sizes(initial: Any) -> str:
    members = initial if isinstance(initial, tuple | list) else [initial]
    return short_digest([each.shape for each in members if isinstance(each, np.ndarray)])


def first_change(old: Sequence[Sequence[str]], new: Traits) -> str | None:
    before, now = _by_occurrence(old), _by_occurrence(new)
    differing = [trait for trait in now | before if before.get(trait) != now.get(trait)]
    shared = [trait for trait in differing if trait in before and trait in now]
    return (shared or differing)[0][0] if differing else None


def draws_check(findings: Findings) -> Callable[[], None]:
    """Raises once a loop has drawn from a generator that is not in its state."""

    def states() -> list[bytes]:
        return [Digester().digest(generator) for _, generator in findings.generators]

    def check() -> None:
        for (name, _), old, new in zip(findings.generators, at_first, states(), strict=True):
            if old != new:
                raise CaptureError(
                    f"the loop draws from a random generator in {name}, which would start again "
                    "after a checkpoint; put it in the loop's state"
                )

    at_first = states()
    return check


def short_digest(value: Any) -> str:
    return Digester().digest(value).hex()[:24]


def _with_settings(findings: Findings) -> Traits:
    first = [(name, short_digest(value)) for name, value in settings(findings).items()]
    return first + findings.traits


def _by_occurrence(traits: Sequence[Sequence[str]]) -> dict[tuple[str, int], str]:
    """Several may have one name, such as the code of two lambdas."""
    repeats: dict[str, Iterator[int]] = defaultdict(count)
    return {(name, next(repeats[name])): digest for name, digest in traits}
