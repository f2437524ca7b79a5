import random
from decimal import Decimal

import dryas


def test_decimals_that_are_equal_but_spelt_otherwise_keep_their_order():
    chance = random.Random(0)
    numbers = [Decimal(chance.randrange(-50, 50)).scaleb(-chance.randrange(3)) for _ in range(2000)]
    found = dryas.from_iterable(numbers, partitions=1).sort_by(lambda x: x).collect()
    assert list(map(str, found)) == list(map(str, sorted(numbers)))
