"""Random patterns and texts, on which compiled code is compared with `re`.

For a long run, give a range of seeds: `python -m tests.compiler.patterns 0 1000`.
"""

import random
import re
import sys
import warnings

from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import check

LETTERS = [
    "ab",
    "abc",
    "ab \n",
    "aAb1 ",
    "aé b",
    "kKs\u017f\u212a",
    "aЖж٣_ \x1c",
    "a-😀\U00020000\U000e0001",
]
CLASSES = [".", r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", r"[\s\S]", r"[^\W\d]", "[a-z]", "[^ -~]"]
ANCHORS = ["^", "$", r"\A", r"\Z", r"\b", r"\B"]
COUNTS = ["*", "+", "?", "*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "{0}", "{1}"]
FLAGS = [0, 0, 0, re.I, re.M, re.S, re.A, re.I | re.A, re.M | re.S | re.I]
# What is left to Python on purpose.
REFUSALS = ("possessive group", "beyond U+1FFFF", "syntax that is not compiled")


class Grammar:
    def __init__(self, rng, letters):
        self.rng, self.letters = rng, letters
        self.opened, self.closed, self.loops = 0, [], 0

    def letter(self):
        return re.escape(self.rng.choice([each for each in self.letters if each < "\U00020000"]))

    def character(self):
        rng = self.rng
        if (roll := rng.random()) < 0.6:
            return self.letter()
        if roll < 0.8:
            return rng.choice(CLASSES)
        return f"[{rng.choice(['', '^'])}{self.letter()}{rng.choice(['', self.letter()])}]"

    def alternatives(self, depth):
        return "|".join(self.sequence(depth) for _ in range(self.rng.choice([1, 1, 1, 2, 2, 3])))

    def sequence(self, depth):
        return "".join(self.item(depth) for _ in range(self.rng.choice([0, 1, 1, 2, 2, 2, 3, 4])))

    def item(self, depth):
        rng = self.rng
        if rng.random() < 0.08:
            return rng.choice(ANCHORS)
        is_group = depth and rng.random() < 0.45
        atom = self.group(depth - 1) if is_group else self.character()
        if self.closed and rng.random() < 0.08:
            atom, is_group = f"{atom}(?:\\{rng.choice(self.closed)})", True
        if rng.random() < 0.5 or (is_group and self.loops > 2):  # more could take `re` for ever
            return atom
        self.loops += bool(is_group)
        may_possess = not is_group or sys.version_info >= (3, 13, 1)
        count = rng.choice(COUNTS if is_group else [*COUNTS, "{0,18}", "{17,19}"])
        return atom + count + rng.choice(["", "", "", "?", "?", "+" * may_possess])

    def group(self, depth):
        rng = self.rng
        if (roll := rng.random()) < 0.5:
            number = self.opened = self.opened + 1
            body = self.alternatives(depth)
            self.closed.append(number)
            return f"({body})"
        if roll < 0.58:
            body = "".join(self.character() for _ in range(rng.randint(1, 2)))
            return f"(?<{rng.choice('=!')}{body})"
        if roll < 0.66 and self.closed:
            return f"(?({rng.choice(self.closed)}){self.sequence(depth)}|{self.sequence(depth)})"
        kind = rng.choice([":", ":", ":", "=", "!", ">", "i:", "-i:", "s:"])
        return f"(?{kind}{self.alternatives(depth)})"


def uses(pattern):
    """Functions of a text, a `pos` and an `endpos`."""
    template = r"<\1|\g<0>>" if pattern.groups else r"<\g<0>>"
    if isinstance(pattern.pattern, bytes):
        template = template.encode()

    def shown(match):
        return match and (match.regs, match.lastindex)

    return [
        *[lambda r: [shown(each) for each in pattern.finditer(r[0], r[1], r[2])]] * 4,
        lambda r: shown(pattern.match(r[0], r[1], r[2])),
        lambda r: shown(pattern.fullmatch(r[0], r[1], r[2])),
        lambda r: shown(pattern.fullmatch(r[0])),
        lambda r: pattern.findall(r[0]),
        lambda r: pattern.split(r[0], r[1]),
        lambda r: pattern.subn(template, r[0], r[1]),
    ]


def case(seed):
    """A pattern, a function that uses it, and records."""
    rng = random.Random(seed)
    letters = rng.choice(LETTERS[: rng.choice([2, len(LETTERS), len(LETTERS)])])
    grammar, source = Grammar(rng, letters), ""
    while not 3 < len(source) < 70:
        grammar = Grammar(rng, letters)
        source = grammar.alternatives(rng.randint(0, 3))
    # Long texts reach the loops that take a vector at a time.
    lengths = [*range(9)] * 7 + [rng.randint(14, 50) for _ in range(0 if grammar.loops else 30)]
    texts = ["".join(rng.choices(letters, [rng.random() for _ in letters], k=n)) for n in lengths]
    if rng.random() < 0.1:
        source, texts = source.encode(), [each.encode() for each in texts]
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        pattern = re.compile(source, rng.choice(FLAGS))
    records = [
        (text, *(sorted(rng.choices(range(-1, len(text) + 2), k=2)) if at % 3 else (0, 99)))
        for at, text in enumerate(texts)
    ]
    return pattern, rng.choice(uses(pattern)), records


def agrees(seed):
    """Whether it was compiled. It raises if a result differs."""
    try:
        pattern, function, records = case(seed)
    except re.error:  # as bytes, a look-behind may vary in width
        return False
    try:
        check(function, records)
    except (NotCompiledError, AssertionError) as error:
        if any(each in str(error) for each in REFUSALS):
            return False
        raise AssertionError(f"{seed}: {pattern}: {error}") from None
    return True


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    print(f"{sum(map(agrees, seeds))} of {len(seeds)} patterns were compiled, and all agree")
