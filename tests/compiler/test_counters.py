"""Which small steps go without a check for overflow."""

from tests.compiler.comparing import check


def test_a_count_that_may_take_another_value_is_checked():
    def count(start):
        up = down = plain = 0
        for at in range(6):
            if at == 2:
                up, down = start, -start
            up += 1
            down -= 2
            plain += 3
        return up, down, plain

    def from_the_top(steps):
        total = 2**63 - 3
        for _ in range(steps):
            total += 1
        return total

    assert len(check(count, [5, 2**63 - 4, 2**63 - 6, 2**63 - 9], may_fall=True)) == 2
    assert len(check(from_the_top, [2, 3], may_fall=True)) == 1
