"""Functions, closures, recursion and classes."""

import functools
from collections.abc import Callable
from enum import Enum, IntEnum, IntFlag, StrEnum
from typing import Optional

import pytest

from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import check, compiled_results

SMALL = range(-2, 12)


def spread(a, b=2, /, c=3, *rest, d, e=5.5, **others):
    return a, b, c, rest, d, e, others.get("f"), len(others)


def test_arguments_are_bound_as_python_binds_them():
    partly = functools.partial(spread, 9, d=0)

    def calling(n):
        pair, named = (n, "x"), {"d": n, "f": None}
        return (
            spread(n, d=1),
            spread(1, n, 3, 4, 5, e=n, d=0, f=7),
            spread(*pair, c=0, **named),
            spread(0, d=1, a=n),
            partly(8, e=n),
        )

    check(calling, SMALL)


@pytest.mark.parametrize(
    "call", [lambda n: spread(n), lambda n: spread(n, 1, 2, c=3, d=4), lambda n: len(n, n)]
)
def test_arguments_that_do_not_fit_are_left_to_python(call):
    with pytest.raises(NotCompiledError, match="do not fit"):
        compiled_results(call, SMALL)


def test_closures_share_their_variables():
    def counting(n):
        def counter(step):
            count = 0

            def advance(by=step):
                nonlocal count
                count += by
                return count

            return advance

        counters = [counter(i) for i in range(n)]
        half = counter(0.5)
        return [each() + each(1) for each in counters], half(), half(n)

    check(counting, SMALL)


def test_a_function_may_be_chosen_for_each_record():
    def choosing(n):
        function = abs if n < 0 else (lambda x: x * n) if n % 2 else float
        return function(n), callable(function), callable(n)

    check(choosing, SMALL)


def doubled(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return 2 * function(*arguments, **keywords)

    return wrapper


@doubled
def area(width, height=3):
    return width * height


def test_decorators_and_annotations():
    def annotated(n: int) -> tuple[int, ...]:
        def twice(function: Callable[..., int]):
            return lambda *given: function(function(*given))

        @twice
        def grow(x: int | None, *, by: Optional[list[float]] = None) -> dict[str, int]:  # noqa: UP045
            more: int = 1
            return x * x + more

        return grow(n), area(n), area(n, height=0.5), isinstance(n, float | int)

    check(annotated, SMALL)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def test_recursion():
    def recursing(n):
        def fibonacci(k):
            return k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)

        def subsets(k):
            return [[]] if k <= 0 else [s + t for s in subsets(k - 1) for t in ([], [k])]

        def halve(x):
            if x == 1.25:
                raise KeyError
            return x if x < 2 else halve(x / 2)

        def countdown(k):
            if k > 0:
                yield k
                yield from countdown(k - 1)

        try:
            small = halve(n)
        except KeyError:
            small = None
        return fibonacci(n), subsets(n % 4), small, is_even(abs(n)), list(countdown(n))

    check(recursing, SMALL)


class Shape:
    sides = 0
    made = 0

    def __init__(self, size):
        super().__init__()
        self.size = size

    @property
    def perimeter(self):
        return self.sides * self.size

    def grown(self, by):
        self.made += 1
        return type(self)(self.size + by)

    @classmethod
    def unit(cls):
        return cls(1)

    @staticmethod
    def half(x):
        return x / 2

    def __len__(self):
        return self.size

    def __add__(self, other):
        return self.grown(other) if isinstance(other, int) else NotImplemented

    def __call__(self, x):
        return x * self.perimeter


class Square(Shape):
    sides = 4

    def __init__(self, size):
        super().__init__(size)
        if size > 5:
            self.label = "large"

    def grown(self, by):
        return super().grown(2 * by)


def test_objects_that_the_function_makes():
    def making(n):
        shape = Square(n) if n % 2 else Shape(n)
        other = same = shape + 1
        same.size += 1
        facts = hasattr(shape, "label"), getattr(other, "label", None), hasattr(n, "real")
        return other.perimeter, shape.made, other.made, shape.unit()(n), bool(shape), facts

    check(making, SMALL)


def test_methods_of_a_captured_object():
    square = Square(7)
    check(lambda n: (square(n), square.half(n), square.label, hasattr(square, "x")), SMALL)
    check(square, SMALL)


def test_a_descriptor_comes_before_the_instance():
    class Doubling:
        def __get__(self, instance, owner):
            return 2 * vars(instance)["size"]

        def __set__(self, instance, value):
            vars(instance)["size"] = value

    class Box:
        size = Doubling()

    box = Box()
    box.size = 4
    check(lambda n: box.size if n else n, SMALL, may_fall=True)


class Node:
    def __init__(self, key):
        self.key, self.left, self.right = key, None, None

    def add(self, key):
        if key < self.key:
            self.left = self.left.add(key) if self.left else Node(key)
        else:
            self.right = Node(key) if self.right is None else self.right.add(key)
        return self

    def __iter__(self):
        yield from self.left or ()
        yield self.key
        yield from self.right or ()


def test_a_tree_of_objects():
    def tree_sort(n):
        root = Node(5)
        for i in range(n):
            root.add(i * 7 % 11)
        return list(root)

    check(tree_sort, SMALL)


class Strand(Enum):
    FORWARD = "+"
    REVERSE = "-"
    BACKWARD = "-"  # noqa: PIE796

    def flipped(self):
        return Strand.FORWARD if self is Strand.REVERSE else Strand.REVERSE


class Level(IntEnum):
    NONE = 0
    HIGH = 2


class Base(StrEnum):
    A = "a"
    GAP = ""


class Bits(IntFlag):
    PAIRED = 1
    MAPPED = 4


def test_enums():
    def with_enums(n):
        strand, level = Strand("+-"[n % 2]), Level.HIGH if n % 3 else Level.NONE
        counts = {each: len(Strand) for each in Strand}
        counts[strand] += n
        base = Base["A" if n > 4 else "GAP"]
        return (
            (strand.flipped(), strand.name, strand.value, strand == "+", counts[Strand.BACKWARD]),
            (level, level + n, n < level, level == 2, bool(level), [4, 5, 6][level], -level),
            (base == "a", base + "b", len(base), not base, {"a": 1, "": 2}[base]),
            Bits.PAIRED | Bits.MAPPED,
        )

    check(with_enums, SMALL)


def test_a_flag_is_not_taken_for_its_number():
    check(lambda n: n & Bits.MAPPED if n > 0 else n, SMALL, may_fall=True)
