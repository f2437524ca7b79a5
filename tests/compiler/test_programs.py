"""A few of the programs that `programs.py` writes."""

import random

import pytest

from tests.compiler.generating import themes
from tests.compiler.programs import run_themes


@pytest.mark.parametrize("theme", sorted(themes().keys() - {"always", "captures"}))
def test_generated_programs_agree_with_python(theme):
    counts, reports = run_themes(random.Random(theme), [theme], optimised=0.1, whole=0.15, count=8)
    assert not reports, "\n\n".join(reports)
    assert counts["compiled"] >= 3
