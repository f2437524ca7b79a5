"""`strptime` and `fromisoformat` accept and refuse just what Python does."""

import random
import sys
from datetime import date, datetime, time, timedelta, timezone

import pytest

from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import check, compiled_results

FORMATS = [
    "%Y-%m-%d",
    "%Y%m%d%H%M%S",
    "%d/%b/%Y:%H:%M:%S %z",
    "%Y-%m-%dT%H:%M:%S.%f%z",
    "%m/%d/%y %I:%M %p",
    "%A, %d  %B %Y",
    "%a %b %d %H:%M:%S %Z %Y",
    "%Y.%j",
    "%y%j0%H",
    "%I%%",
    "%Y年%m月%d日",
    "%H:%M",
    *["%b %d %H"] * (sys.version_info < (3, 13)),
]


def any_time(rng):
    zone = timezone(timedelta(minutes=rng.choice([0, 60, -330, 1439])))
    return datetime(1950, 1, 1, tzinfo=zone) + timedelta(seconds=rng.uniform(0, 4e9))


def spoilt(rng, text):
    """As often as not, with a few characters dropped, added or changed."""
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2, 3])):
        at = rng.randint(0, len(text))
        other = rng.choice(["", "", "", *"0123456799  :-+.,TZWz\t\x1c\0", "٢", "\xa0"])
        rest = rng.choice([text[at:], text[at + 1 :], text[at + 1 :], text[at:].swapcase(), ""])
        text = text[:at] + other + rest
    return text


def test_strptime_agrees_on_any_text():
    def parsed(pair):
        try:
            return datetime.strptime(*pair)
        except ValueError:
            return None

    rng, records = random.Random(1), []
    for spelling in FORMATS:
        texts = [any_time(rng).strftime(spelling).replace("UTC+01:00", "GMT") for _ in range(500)]
        records += [(spoilt(rng, each), spelling) for each in texts]
    assert len(check(parsed, records, may_fall=True)) < len(records) / 5


def test_strptime_leaves_no_good_text_to_python():
    rng = random.Random(3)
    usual = [each for each in FORMATS if "%Z" not in each] * 20
    records = [(any_time(rng).strftime(each), each) for each in usual]
    check(lambda pair: datetime.strptime(*pair), records)


def test_formats_are_tried_in_turn():
    def parsed(text):
        for spelling in ("%Y%m%d", "%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", "%Y%m%d%H%M"):
            try:
                return datetime.strptime(text, spelling).date()
            except ValueError:
                continue
        return None

    check(parsed, ["20200229", "2021-02-29", "1/2/2003", "mar  4, 1999", "202001021230", "", "N/A"])


def test_a_constant_format_may_have_shorthands():
    check(lambda text: datetime.strptime(text, "%c"), ["Tue Mar  3 01:02:03 2020", "x"])
    for spelling in "%Y %U %w", "%Y %y", "%":
        with pytest.raises(NotCompiledError, match="format"):
            compiled_results(lambda text: datetime.strptime(text, spelling), ["x"])  # noqa: B023


@pytest.mark.parametrize("cls", [date, datetime, time])
def test_fromisoformat_agrees_on_any_text(cls):
    def parsed(text):
        try:
            return cls.fromisoformat(text)
        except ValueError:
            return None

    spellings = {
        date: ["%F", "%Y%m%d"],
        datetime: [
            "%F",
            "%F %R",
            "%FT%T",
            "%FT%T.%f",
            "%FT%T.%f789Z",
            "%Y%m%dT%T%z",
            "%F %R-08:00",
        ],
        time: ["%R", "%T", "%T.5"],
    }[cls]
    rng = random.Random(2)
    texts = [any_time(rng).strftime(rng.choice(spellings)) for _ in range(5000)]
    check(parsed, texts[:200])
    check(parsed, [spoilt(rng, each) for each in texts], may_fall=True)
