"""Linear algebra, transforms, fits and grids in compiled functions, against NumPy's own results."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.compiler.arrays import odd_record, outcomes, plain_record

_TEXT = Path(__file__).with_name("science_expressions.txt").read_text("utf-8")
TOPICS = {
    name: re.split(" ¦ |\n", body.strip())
    for name, body in re.findall(r"^\[(.+)\]\n((?:.+\n)+)", _TEXT, re.MULTILINE)
}


def is_tame(record):
    """NumPy's own `svd` never ends on some matrices that hold infinities."""
    return all(np.all(np.abs(each) < 1e100) for each in record)


@pytest.mark.parametrize("topic", TOPICS)
def test_ordinary_doubles_compile_and_awkward_ones_agree(topic):
    random = np.random.default_rng(1)
    plain = [plain_record(random) for _ in range(8)]
    found = outcomes(TOPICS[topic], plain)
    assert {each: wrong[0] for each, (wrong, _) in found.items() if wrong} == {}
    assert {each: why[0] for each, (_, why) in found.items() if why and each[0] != "?"} == {}
    odd = [odd_record(random, "f8", "f8") for _ in range(30)]
    found = outcomes(TOPICS[topic], list(filter(is_tame, odd)) if "LAPACK" in topic else odd)
    assert {each: wrong[0] for each, (wrong, _) in found.items() if wrong} == {}
