import pytest

from tests import needs


@pytest.mark.parametrize(("ci", "ending"), [("", pytest.skip), ("true", pytest.fail)])
def test_a_missing_need_is_a_skip_with_its_remedy_but_a_failure_in_ci(ci, ending, monkeypatch):
    monkeypatch.setitem(needs.NEEDS, "a moon", needs.Need(lambda: False, "wait for the night"))
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as caught:
        needs.need("a moon")
    assert (caught.type, caught.value.msg) == (ending.Exception, "needs a moon: wait for the night")
