"""Dicts, `collections`, heaps, and records as containers."""

import bisect
import dataclasses
import heapq
import random
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from enum import Enum

import pytest

from dryas.columns.row import row_type
from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import check

Point = namedtuple("Point", "x y")
INDEX = defaultdict(list, {"a": [1], "b": [2, 3]})
RNG = random.Random(3)
NUMBERS = [[RNG.randrange(size) for _ in range(3 * size)] for size in (0, 1, 2, 5, 9, 30, 200, 7)]
READS = ["".join(RNG.choices("ACGTé", k=size)) for size in (0, 1, 5, 300, 20, 20)]


@dataclasses.dataclass(frozen=True, order=True)
class Hit:
    score: float
    name: str = dataclasses.field(default="", compare=False)


class Strand(Enum):
    PLUS = 1
    MINUS = 2


class LikeAnInt:
    def __init__(self, number):
        self.number = number

    def __hash__(self):
        return hash(self.number)

    def __eq__(self, other):
        return self.number == other


def test_a_dict_that_gains_and_loses_keys():
    def churned(numbers):
        table, seen = OrderedDict(), []
        for at, number in enumerate(numbers):
            match at % 7:
                case 0:
                    seen.append(table.pop(number, -1))
                case 1 if table and number % 3:
                    seen.append(table.popitem(number % 2)[0])
                case 2 if number in table:
                    table.move_to_end(number)
                case 3 if number % 50 == 0:
                    table.clear()
                case _:
                    seen.append(table.setdefault(number, at))
        return table, seen, list(reversed(table.values()))

    check(churned, NUMBERS)


def test_dicts_are_copied_merged_and_compared():
    def merged(record):
        own = record.copy()
        own["c"] = 3
        del own["a"]
        more = dict(record, d=4) | {"a": 0}
        return own, more, own == record, record == dict(record), ("b", 2) in own.items()

    check(merged, [{"a": 1, "b": 2}, {"a": 5, "b": 6}])
    check(merged, [{"a": 1, "b": 2}, {"b": 6}, {"a": 1}, {}])


def test_counters():
    def counted(read):
        pairs, bases = Counter(read[i : i + 2] for i in range(len(read) - 1)), Counter(read)
        bases["N"] += 2
        bases.subtract("AX")
        return pairs.most_common(3), bases.most_common(), pairs.total(), "".join(bases.elements())

    check(counted, READS)


def test_arithmetic_of_counters():
    def combined(pair):
        a, b = pair
        own = a.copy()
        own += b
        own -= a
        return [a + b, a - b, a | b, a & b, -b, own], a == b, a <= b

    check(combined, [(Counter(a), Counter(b)) for a in READS[2:5] for b in [*READS[:3], {"A": -2}]])


def test_defaultdicts():
    def grouped(numbers):
        groups, nested = defaultdict(list), defaultdict(lambda: defaultdict(float))
        for number in numbers:
            groups[number % 5].append(number)
            nested[number % 2][number % 3] += 0.5
        return groups, {key: dict(inner) for key, inner in nested.items()}

    check(grouped, NUMBERS)


def test_python_adds_the_keys_that_a_captured_defaultdict_lacks():
    assert len(check(lambda key: len(INDEX[key]), ["a", "b", "new"], may_fall=True)) == 1
    with pytest.raises(NotCompiledError, match="captured"):
        check(lambda key: len(INDEX[key]) + len(INDEX), ["a"])


def test_deques():
    def turned(record):
        queue, seen = deque(record[0], record[1]), []
        for number in record[0]:
            match number % 7:
                case 0 | 1:
                    queue.append(number)
                case 2:
                    queue.appendleft(number)
                case 3 if queue:
                    seen.append(queue.popleft() + queue[-1])
                case 4:
                    queue.rotate(number - 20)
                case 5 if number in queue:
                    queue.remove(number)
        return queue, seen, list(reversed(queue))

    check(turned, [(numbers, limit) for numbers in NUMBERS for limit in (None, 0, 3, 16, -1)])
    check(lambda queue: (sum(queue), queue.maxlen), [deque([1, 2]), deque([3], 4)])


def test_heaps_are_laid_out_as_pythons():
    def heaped(numbers):
        heap, seen = [(number % 9, number) for number in numbers], []
        heapq.heapify(heap)
        for number in numbers:
            heapq.heappush(heap, (number % 4, -number))
            seen += [heapq.heappop(heap), heapq.heappushpop(heap, (3, number))]
        return heap, seen, heapq.nsmallest(4, numbers, key=lambda number: number % 6)

    check(heaped, NUMBERS)


def test_bisection_of_a_list_in_or_out_of_order():
    def placed(numbers):
        ordered = []
        for number in numbers:
            bisect.insort(ordered, number, key=lambda each: each // 3)
        return ordered, [
            (bisect.bisect_left(numbers, x), bisect.bisect(ordered, x, 1)) for x in numbers
        ]

    check(placed, NUMBERS)


def test_slices_of_lists_are_set_and_deleted():
    def edited(record):
        items, span = list(range(9)), slice(*record)
        other = items[:]
        del items[span]
        other[span] = [-1, -2, -3]
        return items, other, range(3, 30, 3)[span]

    ends = (None, -20, -3, 0, 2, 5, 20)
    check(edited, [(a, b, step) for a in ends for b in ends for step in (1, 2, -1, -3)])


def test_records():
    def copied(row):
        point, hit = Point._make([row.x, 2])._replace(y=row.y), Hit(row.y, "a")
        better = dataclasses.replace(hit, score=2.5)
        hits = sorted({better, hit, Hit(2.5)})
        return row._asdict(), point._asdict(), point._fields, hits, dataclasses.asdict(better)

    check(copied, [row_type(("x", "y"))(values) for values in [(1, 2.5), (3, 0.5)]])


def test_keys_of_other_classes():
    check(lambda n: Counter([Strand.PLUS, Strand(n)])[Strand.PLUS], [1, 2])
    check(lambda n: LikeAnInt(n) in {n: 0, 5: 1}, [-1, 2**62, 3])
