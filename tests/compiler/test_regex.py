import random
import re
import sys
from functools import partial

import pytest

from dryas.columns.kinds import Objects
from dryas.compiler.inputs import Input
from dryas.compiler.ir import NotCompiledError
from dryas.compiler.library.regex.characters import FAR
from tests.compiler import patterns
from tests.compiler.comparing import check, compiled_results, opened

LINES = [
    '127.0.0.1 - frank [10/Oct/2000:13:55:36 -0700] "GET /a.gif HTTP/1.0" 200 2326',
    '::1 - - [x] "POST /naïve/Ж HTTP/1.1" ٤٠٤ -',
    "GET",
    "",
]
TEXTS = ["", "a", "x=1, y=22;zé=", "ключ=٣ \U00020000=😀 k=v", "a=1 " * 20, "=", "\\n=\n"]
LOG = re.compile(
    r"""(?P<host>\S+) \s \S+ \s (?:-|(?P<user>\w+)) \s \[(.*?)\]  # the time
    \s "(?P<verb>GET|POST) \s (.*) \s HTTP[^"]*" \s (\d{3}) \s (\d+)?""",
    re.VERBOSE,
)
PAIR = re.compile(r"(?P<key>\w+)=(?P<value>\d+)?")


def test_a_match_gives_its_groups_in_every_way():
    def parsed(line):
        if (m := LOG.match(line)) is None:
            return None
        groups = m.group(), m[1], m["user"], m.group("verb", 5), m.groups("?"), m.groupdict()
        return groups, m.span(), m.start(5), m.end("user"), m.lastindex, m.lastgroup

    check(parsed, LINES)


def test_a_group_may_be_chosen_by_the_record():
    def chosen(record):
        m = PAIR.search(record[0])
        try:
            return m[record[1]], m.span(record[1]), m.string, m.pos, m.endpos, m.re.pattern
        except IndexError:
            return "no such group"

    check(chosen, [(t, key) for t in TEXTS for key in [-1, 0, 1, 2, 3, 2**62, "value", "other"]])


def test_the_errors_of_a_missing_match_or_text_can_be_caught():
    def value(text):
        try:
            return PAIR.match(text).group("value")
        except AttributeError:
            return "no match"
        except TypeError:
            return "no text"

    check(value, [*TEXTS, None])


def test_a_pattern_may_have_many_groups():
    pattern = re.compile("".join(f"(?P<n{at}>.)" for at in range(18)))
    check(lambda line: (m := pattern.match(line)) and (m.groups(), m.lastgroup), LINES)


def test_findall_and_split():
    def pieces(text):
        found = re.findall(r"\w+", text), re.findall(r"=(\d)?", text), PAIR.findall(text, 1)
        return found, re.split(r"(,)|\s*", text), re.split("=", text, maxsplit=len(text) % 4 - 1)

    check(pieces, TEXTS)


def test_sub_takes_templates_text_and_functions():
    captured = r"\g<value>\n\1"

    def replaced(text):
        return (
            PAIR.sub(captured, text),
            PAIR.subn(lambda m: m[2] and m.expand(r"\2é") + str(m.start()), text, 3),
            re.sub("x*", "-", text),
        )

    check(replaced, TEXTS)


def test_a_template_may_come_from_the_record():
    templates = ["", "é", r"\2é\1", "\\", r"\3", r"\11", r"\0", r"\n", r"\g<1>"]
    records = [(template, text) for template in templates for text in TEXTS]
    reasons = check(lambda record: PAIR.sub(record[0], record[1]), records, may_fall=True)
    assert len(reasons) == 3 * len(TEXTS)


def test_patterns_come_from_wherever_they_are_constant():
    source, listed = "k=", [re.compile("x"), re.compile(r"(\d)\1")]
    named, find = {"pair": PAIR, "word": re.compile("[a-z]")}, PAIR.search

    def found(text):
        local = re.compile(re.escape("A="), re.IGNORECASE | re.MULTILINE)
        return (
            bool(re.search(source, text) or local.match(text) or not find(text)),
            [m.group() for each in listed if (m := each.search(text))],
            [name for name, each in named.items() if re.search(each, text)],
        )

    check(found, TEXTS)


def test_patterns_may_be_taken_from_containers():
    rules, kinds = [(r"(\w)=", r"<\1>"), ("é", "e")], {"number": r"\d", "space": " "}

    def cleaned(text):
        for pattern, replacement in rules:
            text = re.sub(pattern, replacement, text)
        found = [name for name, pattern in kinds.items() if re.search(pattern, text)]
        chosen = re.match(kinds["number" if text else "space"], text)
        return text, found, not chosen, any(re.match(each, text) for each in ["x", "<."])

    check(cleaned, TEXTS)


def test_patterns_may_be_built_from_what_is_captured():
    words = ["a", "k=v"]

    def has(text, word):
        return bool(re.search(r"\b" + re.escape(word) + "$", text))

    def counted(text, motif, others):
        either = re.compile("|".join(map(re.escape, others)))
        overlapping = re.findall(f"(?=({motif}))", text)
        return overlapping, either.findall(text), [has(text, each) for each in words]

    check(partial(counted, motif="=.", others=["\\", "é"]), TEXTS)


def test_a_pattern_that_was_not_foreseen_is_left_to_python():
    (reason,) = check(lambda s: bool(re.match(s or "a", s)), ["", "b"], may_fall=True)
    assert "its pattern was not foreseen" in reason


@pytest.mark.parametrize("is_built", [False, True])
def test_code_is_not_shared_between_captured_patterns(is_built):
    def finder(source):
        if is_built:
            return lambda text: re.findall(source + "+", text)
        return lambda text: re.findall(source, text)

    guards = opened(finder("a"), [Input().add(Objects(TEXTS))]).program.lowered.guards
    assert guards.found_from(finder("a"))
    assert guards.found_from(finder("b")) is None


def test_bytes_are_matched_by_patterns_of_bytes():
    records = [each.encode() for each in TEXTS]
    check(lambda data: re.sub(rb"(?<=\xd0).|\W\b", rb"[\g<0>]", data), records)


def test_positions_in_long_text_beyond_ascii():
    rng = random.Random(0)
    texts = ["".join(rng.choices("ACGTé😀", k=5000)) for _ in range(3)]
    check(lambda text: [m.span(1) for m in re.finditer("(?<=(.))A[^C]G(?:..)*?T", text)], texts)


def test_long_counted_runs_count_characters():
    rng = random.Random(0)
    texts = ["".join(rng.choices("aé中😀 ", [30, 20, 20, 1, 1], k=size)) for size in range(150)]
    check(lambda text: re.findall(r"(\w{17,40})(.{20})([^ ]{0,33}?)([aé]{0,17})a", text), texts)


def test_case_and_classes_agree_for_every_character():
    rng = random.Random(0)
    codes = [*range(0xD800), *range(0xE000, FAR), *rng.sample(range(FAR, sys.maxunicode), 9000)]
    text = "".join(map(chr, codes))
    pattern = re.compile(r"(?i)(\d)|(\s)|([k-sµ])|(\w)")
    check(lambda text: [m.lastindex * m.end() for m in pattern.finditer(text)], [text])
    check(lambda text: re.findall(r"(?i)(.)\1", text), ["\u017fsS\u212akİi\u0131I\u03c3ςΣǅǆßẞ𐐀𐐨"])


def test_far_characters_differ_only_in_being_letters():
    far = "".join(map(chr, range(FAR, sys.maxunicode + 1)))
    assert not re.search(r"[\d\s]", far)
    assert re.sub(r"\W+", "", far).isalpha()
    assert far.lower() == far == far.upper()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda text: re.search(text, "a") is None, "neither constant nor captured"),
        (lambda text: re.search("(", text) is None, "unterminated subpattern"),
        (lambda text: re.sub("a", r"\1", text), "invalid group reference"),
        (lambda text: re.search(b"a", text) is None, "another kind of string"),
        (lambda text: re.search(r"(?a:\W)", text) is None, "between ASCII and Unicode"),
        (lambda text: re.search(r"(a(?(1)b))", text) is None, "tests a group before its end"),
    ],
)
def test_what_is_left_to_python_says_why(function, reason):
    with pytest.raises(NotCompiledError, match=reason):
        compiled_results(function, TEXTS)


def test_catastrophic_backtracking_can_be_stopped():
    def stop():
        raise KeyboardInterrupt

    passed = Input()
    code = opened(lambda text: bool(re.match("(a+)+b", text)), [passed.add(Objects(["a" * 80]))])
    with pytest.raises(KeyboardInterrupt):
        code.run(passed, 0, 1, 1 << 20, stop)


def test_a_deep_stack_is_left_to_python():
    passed = Input()
    records = Objects(["ab" * 10, "ab" * 2_000_000])
    code = opened(lambda text: re.match("(a|ab)*$", text).end(), [passed.add(records)])
    outcome = code.run(passed, 0, 2, 1 << 20, lambda: None)
    assert list(outcome.results) == [20]
    assert "too much memory" in str(code.program.obstacle(outcome.traps[0]))


@pytest.mark.parametrize("seed", range(25))
def test_random_patterns_agree_with_re(seed):
    patterns.agrees(seed)
