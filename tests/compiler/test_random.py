"""`random.Random(seed)`, draw for draw."""

import random
import sys

import pytest

from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import check, compiled_results

SEEDS = [*range(12), -5, 2**32 - 1, 2**32, 2**40 + 7, 2**63 - 1, -(2**63)]
SHARED = random.Random(0)


def test_words_are_drawn_in_order_across_batches():
    def draws(seed):
        rng = random.Random(seed)
        first = [(rng.random(), rng.getrandbits(n % 64)) for n in range(900)]
        rng.seed(seed == 1)
        return first, rng.random()

    check(draws, SEEDS)


def test_text_as_a_seed():
    texts = ["é" * (n % 2) + "a" * n for n in [*range(8), 110, 111, 112, 128, 300, 2432]]
    check(lambda s: random.Random(s).random(), [*texts, "\0" * 9, b"ab", 5])
    check(lambda n: random.Random(f"run {n}").random() + random.Random("x").random(), range(9))
    assert check(lambda s: random.Random(s).random(), ["a" * 2433, 0.5], may_fall=True)


def test_ints():
    def draws(record):
        rng, (a, b, step) = random.Random(1), record
        try:
            return [(rng.randrange(a, b, step), rng.randint(a, b), rng.randrange(b)) for _ in "abc"]
        except ValueError:
            return None

    ends = [-7, 0, 1, 2, 8, 1000, 2**32, 2**61]
    check(draws, [(a, b, step) for a in ends for b in ends for step in (1, 3, 0, -2)])
    check(lambda p: random.Random(1).randrange(*p), [(9, -9, -2), (9, 8, -2), (9, 9, -1)])
    assert check(lambda k: random.Random(k).getrandbits(k), range(-1, 70), may_fall=True)


def test_distributions():
    def draws(seed):
        rng, shape = random.Random(seed), seed % 5 / 2 + 0.5
        return [
            (
                *(rng.uniform(-1, shape), rng.gauss(0, 2), rng.normalvariate(mu=1, sigma=shape)),
                *(rng.expovariate(shape), rng.lognormvariate(0, 1), rng.triangular(0, 9, shape)),
                *(rng.betavariate(shape, 2), rng.paretovariate(3), rng.weibullvariate(1, shape)),
                rng.vonmisesvariate(1, shape),
            )
            for _ in range(30)
        ]

    check(draws, SEEDS)
    if sys.version_info >= (3, 12):
        check(lambda n: random.Random(n).binomialvariate(n, n % 11 / 10), range(300))


def test_choosing_and_shuffling():
    def draws(n):
        rng, items = random.Random(n), list(range(n))
        rng.shuffle(items)
        weighted = rng.choices(items, [x % 3 for x in items], k=5)
        others = rng.choices("ACGT", k=n), rng.choices((1, 2.5), cum_weights=[0.25, 1])
        return items, rng.choice(items), rng.choice("xyz"), rng.choice([-1, 1]), weighted, others

    check(draws, range(40))
    check(lambda w: random.Random(0).choices([1, 2], w), [[1.0], [0.0, 0.0], [1e308, 1e308]])


def test_a_long_walk_needs_no_memory_for_its_list_of_steps():
    def walk(count):
        rng, x = random.Random(0), 0
        for _ in range(count):
            x += abs(rng.choice([(0, 1), (0, -1), (1, 1), (-1, -1)])[1])
        return x

    assert compiled_results(walk, [5_000_000]) == [5_000_000]


def test_samples():
    def draws(record):
        rng, (n, k) = random.Random(3), record
        return rng.sample(range(n), k), rng.sample(list(range(n)), k=k), rng.random()

    sizes = [0, 1, 21, 22, 85, 86, 277, 278, 5000]
    check(draws, [(n, k) for n in sizes for k in (-1, 0, 1, 5, 6, 21, 22, 85, 86)])


@pytest.mark.parametrize(
    "function",
    [
        lambda n: random.random(),
        lambda n: random.gauss(0, 1),
        lambda n: random.choice([1, n]),
        lambda n: random.seed(n),
        lambda n: SHARED.random(),
        lambda n: SHARED.randint(0, n),
        lambda n: random.Random().random(),
        lambda n: random.Random(n),
    ],
)
def test_a_shared_or_unseeded_generator_is_left_to_python(function):
    with pytest.raises(NotCompiledError):
        compiled_results(function, [1])


def test_the_reason_names_what_would_compile():
    for function in (lambda n: random.random(), lambda n: SHARED.uniform(0, n)):
        with pytest.raises(NotCompiledError, match="make its own"):
            compiled_results(function, [1])
