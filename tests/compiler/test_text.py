"""The methods of str, bytes and bytearray."""

import ctypes
import mmap
import random
import struct
from itertools import product

import numpy as np
import pytest

from dryas.columns.arrow import Arrow, text_of
from dryas.compiler.ir import NotCompiledError
from tests.compiler.comparing import check, compiled_results
from tests.programs import python

ASCII = "aabAB ,,\t\n\r-+01\x1c"
WIDE = ASCII + "éÉ€😀\x85\xa0\u2028\u3000ǅ"
ALPHABETS = ["ab", "a ", ASCII, WIDE]
KINDS = pytest.mark.parametrize("kind", [str, str.encode], ids=["str", "bytes"])


def cases(kind, count=1500):
    """A string, two short ones, and two ints."""
    draw = random.Random(1)

    def string(alphabet, *lengths):
        return kind("".join(draw.choices(alphabet, k=draw.choice(lengths))))

    return [
        (
            string(alphabet, 0, 1, 2, 3, 5, 9, 31, 32, 33, 64, 65, 150),
            string(alphabet, 0, 1, 1, 1, 2, 2, 3, 4, 7),
            string(alphabet, 0, 1, 1, 2, 5),
            draw.randint(-6, 8),
            draw.choice([-70, -3, -1, 0, 1, 2, 4, 11, 40, 200]),
        )
        for alphabet in draw.choices(ALPHABETS, k=count)
    ]


def caught(function, *arguments):
    try:
        return function(*arguments)
    except ValueError:
        return None


@KINDS
def test_searching(kind):
    def search(case):
        s, a, b, i, j = case
        return (
            (a in s, s.find(a), s.rfind(a), s.count(a), s.find(s[3:], 1), s.rfind(s[:-2])),
            (s.find(a, i), s.rfind(a, i, j), s.count(a, j, i), s.count(a, None, j)),
            (caught(s.index, a, j), caught(s.rindex, a)),
            (s.startswith(a), s.endswith((a, b), i, j), s.startswith(tuple([a, b]), j)),  # noqa: C409
            (s.removeprefix(a), s.removesuffix(a), s == a, s < a, s >= b, s != b),
        )

    check(search, cases(kind))


@KINDS
def test_splitting(kind):
    def split(case):
        s, a, _, i, j = case
        return (
            (s.split(), s.split(None, i), s.rsplit(maxsplit=j), s.splitlines(i > 0)),
            (caught(s.split, a), caught(s.split, a, j), caught(s.rsplit, a, j)),
            (caught(s.partition, a), caught(s.rpartition, a)),
            [(each, len(each)) for each in (s.strip(), s.lstrip(a), s.rstrip(), s.strip(a))],
        )

    check(split, cases(kind))


@KINDS
def test_joining(kind):
    def join(case):
        s, a, b, i, j = case
        fill = (a + b + s)[:1] or None
        made = [s + a, a * i, j * b, a.join([s, b, a]), b.join(x for x in (s, a) if x)]
        made += [s.zfill(j), s.center(j), s.expandtabs(i)]
        if fill is not None:
            made += [s.ljust(j, fill), a.rjust(j, fill), b.center(i, fill)]
        if a:
            made += [s.replace(a, b), s.replace(a, b, i)]
        return [(each, len(each)) for each in made]

    check(join, cases(kind))


@pytest.mark.parametrize("kind", [str, str.encode, ascii])
def test_slices_and_iteration(kind):
    def pick(case):
        s, a, _, i, j = case
        stepped = s[j:i:i] if i else s[::-1]
        stepped += s[j:i:-1]
        return s[i:j], s[j:], stepped, s[::2], list(a), list(reversed(a)), s[i] if s[8:] else a

    check(pick, cases(kind))


def test_constants_and_single_characters():
    def use(s):
        found = [(c in "ab,", c in "aé", c in s[:4], c == "é", c < "b", c * 2) for c in s]
        ends = s.startswith("ab"), s.endswith(("a", "é", "aaaab")), s == "abbab", s.strip("a")
        return found, ends, s.split(","), s.split("ab"), f"{s}€{s[:1]}", "-".join(s), "".join(s)

    check(use, [case[0] for case in cases(str, 400)])
    check(use, [case[0] for case in cases(str, 400) if case[0].isascii()])
    check(str.isidentifier, ["", "a", "_1", "1a", "a b"])


@pytest.mark.parametrize("letters", [b"ab ", b"ab 1234567"])
def test_no_search_reads_past_the_page_of_a_string(letters):
    def search(s):
        found = s.split(), s.count("a"), s.find("bab"), s.rfind("aa"), "b" in s, s.strip(s[-1:])
        return found, caught(int, s[-3:]), caught(float, s[-1:]), caught(float, s[:2])

    size = mmap.PAGESIZE
    data = np.frombuffer(mmap.mmap(-1, 3 * size), np.uint8)
    data[:] = random.Random(6).choices(letters, k=len(data))
    for page in (0, 2):
        assert (
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(data.ctypes.data + page * size), size, 0)
            == 0
        )
    for edge in (0, 1, 5, 31, 33):
        column = Arrow(text_of(np.array([0, edge, size - edge, size]), data[size : 2 * size]))
        assert compiled_results(search, column) == list(map(search, column))


def test_a_prefix_of_the_wrong_class_is_left_to_python():
    check(lambda pair: pair[0].startswith(pair[1]), [("a", "a"), ("a", b"a"), (b"a", "a"), ("", 1)])


def numerals():
    draw = random.Random(2)
    pieces = [*"0011279", *" \n\x1c+-__..eExXbof\0", "inf", "NaN", "Infinity", "0x", "00"]
    texts = ["".join(draw.choices(pieces, k=draw.randint(0, 6))) for _ in range(6000)]
    return [*texts, "1e400", "1e-999999999", "0" * 18 + "1"]


def test_int_and_float():
    def parse(text):
        ints = caught(int, text), caught(int, text, 0), caught(int, text, 16), caught(int, text, 2)
        return ints, caught(float, text)

    check(parse, [each for each in numerals() if "_" not in each])
    check(parse, numerals(), may_fall=True)
    check(lambda text: caught(int, text, 0), numerals())
    ends = [str(2**63 - 1), str(1 - 2**63), str(2**63), str(2**64 + 1), "0" * 5000]
    assert len(check(int, ["١٢", "\xa01", *ends], may_fall=True)) == 4


def test_every_short_numeral():
    texts = ["".join(each) for size in range(5) for each in product("09-./:\x01", repeat=size)]
    texts += [start + each for start in ("-1.2", "1234", "-0000") for each in texts]
    check(lambda text: (caught(int, text), caught(float, text)), texts)
    check(lambda data: caught(float, data), [b"1\xb1", b"\xae1", b"1.\xff", b"-1.5"])


def test_floats_are_rounded_rightly():
    draw = random.Random(3)
    floats = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(1500)]
    floats += [draw.random() * 10 ** draw.randint(-6, 9) for _ in range(1500)]
    texts = [format(x, spec) for x in floats for spec in ("", ".3f", ".18e", ".25g", ".19f")]
    halves = [(2**53 + 2 * draw.randrange(2**52) + 1) << draw.randint(0, 9) for _ in range(500)]
    texts += [
        f"{half + offset}{end}" for half in halves for offset in (-1, 0, 1) for end in ("", ".0")
    ]
    check(float, [*texts, "5e-324", "2.4e-324", "1.7976931348623159e308", "-0", "0e999"])


@KINDS
def test_classes_and_cases(kind):
    def classify(s):
        classes = s.isalpha(), s.isalnum(), s.isdigit(), s.isspace(), s.isascii()
        recased = s.lower(), s.upper(), s.title(), s.capitalize(), s.swapcase()
        return classes, s.islower(), s.isupper(), s.istitle(), recased

    check(classify, [each for case in cases(kind, 700) for each in case[:3]])


def test_characters_beyond_ascii():
    def classify(code):
        c = chr(code)
        classes = c.isalpha(), c.isalnum(), c.isdecimal(), c.isdigit(), c.isnumeric(), c.isspace()
        s = "a" + c + "b"
        return classes, c.isprintable(), c.islower(), c.isupper(), s.split(), s.splitlines()

    def recase(code):
        c = chr(code)
        s = c + "a" + c
        return c.upper(), c.lower(), c.casefold(), s.title(), s.swapcase(), s.istitle()

    codes = [*range(0x600), *range(0x1E00, 0x2200), *range(0x2200, 0xD800, 29), 0x10400, 0x10FFFF]
    check(classify, codes)
    assert len(check(recase, [*codes, 0x1E921, 0x2C65], may_fall=True)) < 120


COMPLEMENT = str.maketrans("ab", "ba", ",")
MIXED = {97: "xy", 98: None, 32: "", 233: 101, 48: "€", 65: 0x1F600, "b": "c"}


def test_translating():
    def translate(case):
        s, a, b, _, _ = case
        made = [s.translate(COMPLEMENT), s.translate(MIXED), s.translate(str.maketrans("a", "é"))]
        made.append(s.translate(str.maketrans({"a": b, 98: None})))
        if (table := caught(str.maketrans, a, b, s[:1])) is not None:
            made.append(s.translate(table))
        return [(each, len(each)) for each in made]

    def translate_bytes(case):
        s, a, b, _, _ = case
        return s.translate(caught(bytes.maketrans, a, b)), s.translate(None, a)

    check(translate, cases(str, 500))
    check(translate_bytes, cases(str.encode, 500))


def test_encodings():
    def decode(data):
        text, latin = caught(data.decode), data.decode("latin-1")
        narrowed = latin.encode("ascii", "ignore"), caught(latin.encode, "ascii"), latin.encode()
        others = caught(data.decode, "ascii"), data.hex(), caught(bytes.fromhex, latin)
        return text, text and len(text), len(latin), narrowed, others, bytes(latin, "latin1")

    draw = random.Random(4)
    pieces = [bytes([each]) for each in b"a1F \x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xf0\xf4\xf5"]
    pieces += [b"a" * 31, b"\x80\x80", "é".encode(), "€".encode(), "😀".encode()]
    check(decode, [b"".join(draw.choices(pieces, k=draw.randint(0, 4))) for _ in range(5000)])


def test_ints_as_bytes():
    def convert(case):
        data, number = case
        read = int.from_bytes(data[:7]), int.from_bytes(data, "little", signed=True)
        try:
            return read, number.to_bytes(len(data), "little", signed=len(data) % 3 == 1)
        except OverflowError:
            return read, number.to_bytes(10, signed=True)

    draw = random.Random(7)
    numbers = [each << shift for each in (1, -1, 127, -128, -129, 255) for shift in (0, 7, 8, 55)]
    check(convert, [(draw.randbytes(size), each) for size in range(1, 9) for each in (0, *numbers)])


def test_bytearrays():
    def change(case):
        s, a, b, i, j = case
        made = bytearray(s)
        before, text = made[:], made.replace(b"x", b"y")
        made += a
        made.extend(x ^ 1 for x in b)
        made.insert(i, 255)
        made[0] = 7
        made[i:j] = b
        del made[:1]
        made.extend(made)
        made.append(len(a))
        made[::2] = bytes(len(made[::2]))
        made.reverse()
        found = made.pop(), 7 in made, made.count(0), made == s, made.upper(), made.split(b"a")
        return made, before, text, found, b"-".join([made, a]), caught(bytes, [j]), bytearray(2)

    check(change, cases(str.encode, 500))
    check(lambda data: (data + b"a", b"a" + data, sum(data)), [bytearray(), bytearray(b"\xffa")])


def test_a_bytearray_that_is_the_record_is_not_changed():
    def change(data):
        data[0] = 1

    with pytest.raises(NotCompiledError, match="changes the record"):
        check(change, [bytearray(1)])


def test_strings_grow_by_turns_in_linear_time_and_space():
    def grow(case):
        source, count = case
        parts, kept = [""] * 5, []
        for at in range(count):
            old = parts[at % 5]
            parts[at % 5] += source[at % len(source)]
            if at % 7 == 0:
                parts[0] = parts[0] + source[:3] + "."
            if at < 60:
                kept += [old, old + "!", old[1:] + "?", old[:-1] + old]
        return parts, kept, len(parts[0])

    check(grow, [("abc", 50), ("é€x😀", 100), ("xy", 300_000), ("z", 9)])


def test_far_positions_beyond_ascii():
    def pick(s):
        t = s[1:]
        same = sum(s[i] == t[i * 7919 % min(len(t), i + 1)] for i in range(len(t)))
        return same, s[17:-17:3], s[::-1], s[40:60], s.find("€", 90)

    draw = random.Random(5)
    check(pick, ["".join(draw.choices("aé€😀", k=k)) for k in (1, 17, 35, 100, 100, 5000, 100_000)])


def test_rare_records_among_many_strings_of_ascii_are_left_to_python():
    class Name(str):
        def upper(self):
            return "its own"

    records = [f"line {n}" for n in range(3000)]
    records[1:5] = "é", Name("a"), None, b"bytes"
    assert len(check(lambda text: text and text.upper(), records, may_fall=True)) == 4


def test_the_flag_of_ascii_is_found_whatever_was_in_memory():
    source = "junk = [bytes([n % 256]) * (n % 61) for n in range(99999)]; del junk[::2]\n"
    source += "from dryas.compiler.in_place import _ASCII_FLAG; print(_ASCII_FLAG.bit_count())"
    assert python(source) == "1\n"
