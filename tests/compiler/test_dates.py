"""Dates, times and their differences: made, compared, shown, and passed in and out."""

import calendar
import datetime as dt
import pickle
import random
import time
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from dryas.columns.arrow import opened
from dryas.columns.records import Records, Shape
from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import Fell, check, compiled_results

rng = random.Random(1)
NEW_YEARS = [date(year, 1, 1) + timedelta(n) for year in range(1996, 2030) for n in range(-4, 4)]
LEAPS = [date(year, 3, 1) - timedelta(n) for year in (1900, 2000, 2023, 2024) for n in (0, 1)]
DATES = [
    *NEW_YEARS,
    *LEAPS,
    *(date.fromordinal(rng.randint(400_000, 3_600_000)) for _ in range(100)),
]
ZONES = [UTC, timezone(timedelta(hours=5.5)), timezone(timedelta(minutes=-1439))]
CLOCKS = [0, 60, 3600, 43_200, 86_399, 86_399.999999, 45_296.007, 0.000001]
NAIVE = [datetime.combine(each, dt.time()) + timedelta(0, rng.choice(CLOCKS)) for each in DATES]
AWARE = [each.replace(tzinfo=rng.choice(ZONES)) for each in NAIVE]
DELTAS = [timedelta(n) for n in range(-2, 3)] + [
    timedelta(0, 0, rng.randint(-(10**n), 10**n)) for n in range(16) for _ in range(20)
]


def pairs(some, others, count=600):
    return [(rng.choice(some), rng.choice(others)) for _ in range(count)]


def or_none(function):
    def caught(record):
        try:
            return function(record)
        except (ValueError, OverflowError, TypeError):
            return None

    return caught


@pytest.fixture
def local_zone(monkeypatch):
    def use(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield use
    monkeypatch.undo()
    time.tzset()


def test_a_day_has_its_place_in_the_calendar():
    def place(d):
        year, week, _ = d.isocalendar()
        weeks = d.weekday(), d.isoweekday(), year, week, d.isocalendar().weekday, d.isocalendar()[1]
        made = date(d.year, d.month, d.day), date.fromordinal(d.toordinal())
        return weeks, made, d.timetuple().tm_yday, d.timetuple()[:3], d.isoformat(), str(d)

    check(place, [date.min, date.max, *DATES])
    check(lambda d: (calendar.monthrange(d.year, d.month), calendar.isleap(d.year)), DATES)


def test_a_time_has_its_fields():
    def fields(t):
        clock = t.hour, t.minute, t.second, t.microsecond, t.time(), t.time().hour
        others = t.replace(day=1), t.replace(minute=0, second=0), t.replace(tzinfo=None)
        return clock, others, t.date(), t.tzinfo, t.utcoffset(), datetime.combine(t, t.time())

    check(fields, [datetime.min, datetime.max, *NAIVE])
    check(fields, AWARE)


def test_what_is_not_a_date_raises():
    edges = [0, 1, 2, 12, 13, 23, 24, 28, 29, 30, 31, 32, 52, 53, 59, 60]
    rows = [
        (rng.choice([0, 1900, 2020, 2023, 10_000]), *rng.choices(edges, k=3)) for _ in range(1500)
    ]
    check(or_none(lambda r: datetime(r[0], r[1], r[2], r[3], second=r[1], tzinfo=UTC)), rows)
    check(or_none(lambda r: date.fromisocalendar(r[0], r[1], r[2] % 9)), rows)
    check(lambda parts: (datetime(*parts), date(*parts[:3])), [[2020, 1, 2], [1] * 7, [1] * 8, []])
    check(lambda year: date(year, 1, 1), [2**40, -1, 1])


def test_arithmetic_and_order():
    def related(pair):
        a, b = pair
        return a == b, a != b, or_none(lambda _: (a - b, a < b, a <= b, a > b, a >= b))(0)

    def moved(pair):
        return pair[0] + pair[1], pair[1] + pair[0], pair[0] - pair[1]

    check(related, pairs(DATES[:20], DATES[:20]))
    check(related, pairs(NAIVE[:9], NAIVE[:9]) + pairs(NAIVE[:9], AWARE[:9]), may_fall=True)
    check(related, pairs(AWARE[:9], [each.astimezone(UTC) for each in AWARE[:9]]))
    check(or_none(moved), pairs([date.min, date.max, *DATES[:3]], DELTAS))
    check(or_none(moved), pairs([datetime.min, datetime.max, *NAIVE[:3]], DELTAS))
    check(lambda t: (t == t.date(), isinstance(t, date), type(t.date()) is date), NAIVE[:9])


def test_a_timedelta_rounds_as_python_does():
    def made(r):
        return timedelta(r[0], r[1], r[2]), timedelta(hours=r[0], milliseconds=r[1], weeks=1)

    def scaled(pair):
        d, n = pair
        return d * n, n * d, d / n, d.days, d.seconds, d.microseconds, d.total_seconds(), abs(-d)

    def divided(pair):
        a, b = pair
        return a / b, a // b, a % b, divmod(a, b), a // 7, a + b, a - b, a < b, bool(a), str(a)

    floats = [0.5, 1.5, -2.5, 0.1, 0.3, -0.7, 1 / 3, 2.0, 0.4, 5e-7, 0.0, 1234.5678]
    check(made, [tuple(rng.choices(floats, k=3)) for _ in range(1000)])
    small = [timedelta(0, 0, n) for n in range(-20, 20)]
    check(scaled, pairs(DELTAS[5:150] + small, [*floats, 2, -2, 3, 0, 10], 3000))
    check(divided, pairs(DELTAS, DELTAS))


def test_they_are_keys():
    def counted(times):
        counts = {}
        for each in times:
            for key in each, each.date():
                counts[key] = counts.get(key, 0) + 1
        return [counts[each] + counts[each.date()] for each in times], sorted(times)

    same = [*AWARE[:4], *(each.astimezone(UTC) for each in AWARE[:4])]
    check(counted, [rng.choices(same, k=12) for _ in range(20)])


def test_they_become_text():
    def shown(t):
        numbers = t.strftime("%Y-%m-%d %H:%M:%S.%f%z %y %j %I %w%u %U %W %G-%V %e %-d.%-m. 100%%")
        return numbers, t.strftime("%a %A %b %B %p %Z|%c|%x|%X|%F %T"), f"{t:%Y年%m月}", f"{t}"

    def spelt(t):
        return t.isoformat(), t.isoformat(" ", "minutes"), t.isoformat(timespec="milliseconds")

    check(shown, DATES)
    for times in NAIVE, AWARE:
        check(lambda t: (shown(t), spelt(t), str(t.time())), times)
    for values in DATES, AWARE, DELTAS, [each.time() for each in NAIVE]:
        check(lambda x: repr(x), values)


def test_timestamps(local_zone):
    stamps = [0, -1, 1.5, -1e-7, 5e-7, 1.5e-6, *(rng.uniform(-2e9, 4e9) for _ in range(500))]
    check(lambda s: datetime.fromtimestamp(s, tz=ZONES[1]), stamps)
    check(lambda t: (t.timestamp(), t.astimezone(ZONES[1])), AWARE[: len(NEW_YEARS)])

    def local(s):
        return (
            datetime.fromtimestamp(s),
            date.fromtimestamp(s),
            datetime.fromtimestamp(s).timestamp(),
        )

    def through_text(s):
        text = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(s))
        fields = time.strptime(text, "%Y-%m-%d %H:%M:%S")
        return text, fields[:], time.mktime(fields), calendar.timegm(fields), time.localtime(s)[:]

    local_zone("UTC")
    check(local, stamps)
    check(through_text, stamps)
    local_zone("CET-1")
    with pytest.raises(NotCompiledError, match="local time zone"):
        compiled_results(local, stamps)


def test_they_are_captured():
    start, step, holidays = datetime(2000, 1, 1, tzinfo=UTC), timedelta(hours=6), DATES[:3]
    check(lambda t: ((t - start) // step, t.date() in holidays, t.tzinfo == UTC), AWARE)


@pytest.mark.parametrize(
    ("values", "arrow_type"),
    [
        (DATES, pa.date32()),
        ([None, *NAIVE], pa.timestamp("us")),
        (AWARE, pa.timestamp("ms", "UTC")),
        (DELTAS, pa.duration("s")),
        ([each.time() for each in NAIVE], pa.time64("us")),
    ],
)
def test_arrow_columns_go_in_and_come_out(values, arrow_type):
    array = pa.array(values, arrow_type)
    results = compiled_results(lambda x: (x, str(x)), opened(array))
    assert repr(results) == repr([(x, str(x)) for x in array.to_pylist()])
    assert pickle.loads(pickle.dumps(results)) == results


def test_nanoseconds_do_what_a_datetime_does():
    def used(pair):
        a, b = pair
        fields = a.year, a.hour, a.date(), a.weekday(), f"{a:%F} {a}", a.isoformat(), a.time()
        gap, start = a - b, datetime(2010, 1, 1)
        gaps = gap, gap.days, abs(gap).total_seconds(), gap > timedelta(1), (start - a).seconds
        return fields, gaps, max(a, b) - timedelta(1), a < start, start == a, {a: 1}.get(b)

    ticks = [rng.randrange(-(10**9), 2 * 10**9) * 10**9 for _ in range(200)]
    array = pa.array([*ticks, 1], pa.timestamp("ns"))
    *results, last = compiled_results(
        used, Records(Shape(tuple), [opened(array), opened(array.take([0] * 201))], 201)
    )
    values = array[:-1].to_pylist()
    assert repr(results) == repr([used((each, values[0])) for each in values])
    assert isinstance(last, Fell)


def test_other_zones_and_folds_are_left_to_python():
    noon = datetime(2020, 1, 1, 12)
    results = compiled_results(lambda t: t + timedelta(1), [noon, noon.replace(fold=1), AWARE[0]])
    assert [isinstance(each, Fell) for each in results] == [False, True, True]
    for zone in ZoneInfo("UTC"), timezone(timedelta(0), "Z"):
        assert check(lambda t: t.tzname(), [AWARE[0], noon.replace(tzinfo=zone)], may_fall=True)
        with pytest.raises(NotCompiledError):
            compiled_results(lambda t: t.tzname(), [noon.replace(tzinfo=zone)])
