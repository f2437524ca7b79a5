"""Whole functions give Python's bits on every engine, as machine code and as Python."""

import functools
import math
import operator
import random
import re
from collections import Counter
from datetime import datetime, timedelta

import pytest

import dryas
from tests.compiler.comparing import shown

CENTERS = [(0.1, 0.7), (0.5, 0.2), (0.9, 0.9)]
EVENT = re.compile(r"(\S+) (\w+)=(\S+)")


def orbit(n):
    """A fused multiply-add, or a sum in another order, would change its last bits."""
    x, speed, energies = 1 + n / 977, 0.0, []
    for _ in range(40):
        speed -= 0.1 * math.sin(x)
        x += 0.1 * speed
        energies.append(speed**2 / 2 - math.cos(x) + math.hypot(x, speed))
    return x, sum(energies), math.fsum(energies)


def nearest_of_a_draw(seed):
    draws = random.Random(seed)
    point = draws.random(), draws.gauss(0.5, 0.2)
    return min(range(len(CENTERS)), key=lambda at: math.dist(point, CENTERS[at])), point


def powers(n):
    """Some records overflow 64 bits, and Python runs those again."""
    total = 1
    for _ in range(n % 45):
        total = 3 * total + n
    return total


def commonest_pairs(n):
    word = "".join("aßc日"[(n >> shift) & 3] for shift in range(9))
    pairs = Counter(word[at : at + 2] for at in range(len(word) - 1))
    return {"top": pairs.most_common(2), "label": f"{word[::-1]:>12}|{n / 7:.3e}"}


def event(n):
    moment = datetime(2024, 2, 27) + timedelta(hours=n)
    line = f"{moment:%d/%m/%Y:%H} depth={'NA' if n % 9 == 0 else n / 8}"
    when, name, value = EVENT.fullmatch(line).groups()
    try:
        return datetime.strptime(when, "%d/%m/%Y:%H"), name, float(value)
    except ValueError:
        return None


FUNCTIONS = [orbit, nearest_of_a_draw, powers, commonest_pairs, event]


def with_the_compiled_count(results):
    from dryas.system.workload import workload  # the worker's own

    listed = list(results)
    tally = workload.get().tally
    yield listed, sum(count for (_, reason), count in tally.items() if not reason)


@pytest.fixture(params=["always", "0"])
def is_compiled(request, monkeypatch):
    monkeypatch.setenv("DRYAS_COMPILE", request.param)
    return request.param == "always"


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_gives_pythons_values(function, is_compiled):
    results = dryas.range(900, partitions=3).map(function)
    parts, counts = zip(*results.map_partitions(with_the_compiled_count).collect(), strict=True)
    assert shown([each for part in parts for each in part]) == shown([*map(function, range(900))])
    assert [count > 100 for count in counts] == [is_compiled] * 3


def test_generators_keys_and_folds_give_pythons_values(is_compiled):
    def digits(n):
        while n:
            n, digit = divmod(n, 10)
            yield digit

    def is_prime(n):
        return n > 1 and all(n % each for each in range(2, math.isqrt(n) + 1))

    primes = dryas.range(3000, partitions=4).filter(is_prime)
    expected = list(filter(is_prime, range(3000)))
    counts = primes.flat_map(digits).group_by(lambda d: d).map(lambda g: (g.key, g.count()))
    assert dict(counts.collect()) == Counter(d for n in expected for d in digits(n))
    assert primes.sort_by(lambda n: (sum(digits(n)), -n)).collect() == sorted(
        expected, key=lambda n: (sum(digits(n)), -n)
    )
    assert primes.reduce(lambda a, b: a ^ b) == functools.reduce(operator.xor, expected)


def test_the_first_error_is_pythons(is_compiled):
    def inverse_of_digits(n):
        return [1 / (int(digit) - 7) for digit in str(n)]

    with pytest.raises(ZeroDivisionError, match="division by zero") as caught:
        dryas.range(100, 900, partitions=3).map(inverse_of_digits).collect()
    assert "on record 107" in "".join(caught.value.__notes__)
