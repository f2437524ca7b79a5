"""Writes random programs, from the templates in `grammar.txt`."""

import re
import textwrap
from collections import defaultdict
from functools import cache
from pathlib import Path

# A variable's name tells its kind. A program's parameters are a, b, x and s.
_NAMES = {"int": "abij", "float": "xy", "num": "nm", "any": "vw", "str": "st", "ints": "pq"}
_NAMES |= {"nums": "r", "words": "u", "grid": "g", "table": "d", "counts": "c", "seen": "e"}
_NAMES |= {"pair": "k", "function": "f", "stream": "z", "box": "ho", "vector": "AB"}
_NAMES |= {"matrix": "M", "scalar": "S"}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names}
_PARAMETERS = "abxs"
# How a variable of each kind shows in a result that may hold only numbers and text.
_DIGESTS = {"ints": "digest({})", "nums": "digest({})", "words": "'|'.join({})", "pair": "{}[1]"}
_DIGESTS |= {"grid": "digest(map(digest, {}))", "table": "digest({0}) - digest({0}.values())"}
_DIGESTS |= {"counts": "digest({}.values())", "seen": "len({})", "box": "{0}.value + {0}.items[0]"}
_DIGESTS |= {"function": "{}(1)", "stream": "next({}, None)"}
_WHOLE = {"function", "stream", "box"}  # which no result can hold
_HOLE = re.compile(r"<([=@]?)(\w+)((?: \w)*)>")
_WIDTH = 3  # of a result

PRELUDE = """
import bisect, collections, heapq, itertools, math, re
import numpy as np

Pair = collections.namedtuple("Pair", "left right")

class OwnError(ValueError):
    pass

class Box:
    def __init__(self, value, items):
        self.value, self.items, self.other = value, items, None

    def add(self, more):
        self.value += more
        return self.value

def checked(number):
    if number & 3 == 3:
        raise OwnError
    return number

def digest(numbers):
    total = 1
    for number in numbers:
        total = number - total - total
    return total

LIMIT, SCALE, PRIMES, SQUARES = 6, 0.25, [2, 3, 5, 7], {1: 1, 2: 4, 3: 9}
NAMES, SHARED = ("x", "ÿz", ""), Box(1.5, [1])
WEIGHTS = np.array([0.1, -2.0, 3.5])
"""


@cache
def themes():
    """For each, its templates by kind."""
    found, text = {}, Path(__file__).with_name("grammar.txt").read_text("utf-8")
    for name, body in re.findall(r"^\[(\w+)\]\n((?:.+\n)+)", text, re.MULTILINE):
        found[name] = templates = defaultdict(list)
        for kind, line, block in re.findall(r"^(\w+):(.*)\n((?: .*\n)*)", body, re.MULTILINE):
            templates[kind] += line.strip().split(" ¦ ") if line else [textwrap.dedent(block)[:-1]]
    return found


class _MisfitError(Exception):
    """A template wants what this place lacks."""


class Writer:
    """If `is_whole`, its programs return containers, and take a list as well."""

    def __init__(self, random, chosen, *, is_whole):
        self._random, self._is_whole = random, is_whole
        self._templates = defaultdict(list)
        for name in ("always", *chosen):
            for kind, templates in themes()[name].items():
                self._templates[kind] += templates * (1 if name == "always" else 2)
        self._leaves = {
            kind: [each for each in templates if not _HOLE.search(each)]
            for kind, templates in self._templates.items()
        }

    def program(self, name, size):
        """Its source. It has about `size` statements."""
        self._known = list(_PARAMETERS)  # the variables that have values, the latest last
        self._outer = set()  # those that an inner function reads, and so must not assign
        self._in_loop = self._in_function = False
        self._left, self._serial = size, 0
        starts = self._random.choice([1, 2]) if self._templates["start"] else 0
        lines = [self._filled("start", 1) for _ in range(starts)]
        while self._left > 0:
            lines.append(self._statement())
        body = textwrap.indent("\n".join([*lines, f"return {self._result()}"]), "    ")
        return f"def {name}(a, b, x, s{', given' * self._is_whole}):\n{body}\n"

    def _statement(self):
        self._left -= 1
        return self._filled("statement", self._random.choice([1, 1, 2, 2, 3]))

    def _filled(self, kind, depth):
        choices = self._templates[kind] if depth > 0 else self._leaves[kind]
        for _ in range(50):
            template = self._random.choice(choices or self._templates[kind])
            if self._fits(template):
                try:
                    return self._expanded(template, depth)
                except _MisfitError:
                    continue
        raise _MisfitError

    def _fits(self, template):
        if template in ("break", "continue"):
            return self._in_loop
        if "<body" in template or "<result" in template:
            return not self._in_function
        return self._left > 0 or not ("<block" in template or "<loop" in template)

    def _expanded(self, template, depth):
        lines, self._serial = [], self._serial + 1
        depth -= not (_HOLE.fullmatch(template) or "\n" in template)
        if "<=function>" in template:  # so that it does not call itself for ever
            self._known[:] = [name for name in self._known if _KINDS[name] != "function"]
        for line in template.replace("COUNT", f"own{self._serial}").split("\n"):
            assigned = []
            text = _HOLE.sub(lambda hole, to=assigned: self._hole(*hole.groups(), depth, to), line)
            lines.append(text.replace("\n", "\n" + line[: len(line) - len(line.lstrip())]))
            if not line.startswith(" "):
                self._known += assigned
        return "\n".join(lines)

    def _hole(self, mark, kind, names, depth, assigned):
        if mark == "=":
            free = [name for name in _NAMES[kind] if name not in self._outer]
            assigned.append(self._one_of(free))
            return assigned[-1]
        if mark == "@":
            return self._variable(kind)
        if kind == "result":
            return self._result()
        before = self._known
        self._known = before + names.split()
        try:
            if kind in ("block", "loop", "body"):
                return self._block(kind, before, names.split())
            return self._expression(kind, depth)
        finally:
            self._known = before

    def _block(self, kind, known_after, own):
        before, count = (self._in_loop, self._in_function, self._outer), len(self._known)
        if kind == "body":
            self._in_loop, self._in_function = False, True
            self._outer = set(self._known) - {*_PARAMETERS, *own}
        self._in_loop |= kind == "loop"
        try:
            lines = [self._statement() for _ in range(self._random.choice([1, 1, 1, 2]))]
        finally:
            self._in_loop, self._in_function, self._outer = before
        # What it assigns is worth showing, and now and then is used though it may have no value.
        is_rash = kind != "body" and self._random.random() < 0.05
        known_after += [name for name in self._known[count:] if is_rash or name in known_after]
        return "\n".join(lines)

    def _expression(self, kind, depth):
        has_variable = kind in _NAMES and any(name in self._known for name in _NAMES[kind])
        if has_variable and self._random.random() < (0.7 if depth <= 0 else 0.25):
            return self._variable(kind)
        if depth < -4:
            raise _MisfitError
        text = self._filled(kind, depth)
        return text if kind == "jump" or text.isidentifier() else f"({text})"

    def _variable(self, kind):
        return self._one_of([name for name in self._known if _KINDS[name] == kind])

    def _one_of(self, names):
        if not names:
            raise _MisfitError
        return self._random.choice(names)

    def _result(self):
        latest = list(dict.fromkeys(reversed(self._known)))
        shown = latest if self._is_whole else [*latest[: _WIDTH - 1], "a + b"]
        return ", ".join(map(self._shown, shown))

    def _shown(self, name):
        kind = _KINDS.get(name)
        return (
            name if self._is_whole and kind not in _WHOLE else _DIGESTS.get(kind, "{}").format(name)
        )
