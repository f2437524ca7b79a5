import operator
import pickle

import pytest

import dryas


def test_a_row_reads_by_attribute_name_and_position(write):
    row = dryas.read_csv(write("index,unit price,class,_id\n1,2.5,,4\n")).first()
    assert (row.index, row["unit price"], getattr(row, "class"), row._id) == (1, 2.5, None, 4)
    assert (row[1], row[-1], tuple(row)) == (2.5, 4, (1, 2.5, None, 4))
    assert {pickle.loads(pickle.dumps(row))} == {row}
    assert repr(row) == "Row(index=1, unit price=2.5, class=None, _id=4)"
    with pytest.raises(AttributeError, match="no column 'price'; the row has index, unit price"):
        _ = row.price
    with pytest.raises(AttributeError):
        row.index = 2


def test_a_group_has_the_scalar_operators():
    group = dryas.from_iterable([0.1, -0.3, 0.2]).group_by(lambda _: "k").first()
    assert (group.key, list(group), group.count(), group.first()) == ("k", [0.1, -0.3, 0.2], 3, 0.1)
    assert (group.sum(), group.mean(abs)) == (2**-55, 0.6 / 3)
    assert (group.min(), group.max(abs), group.max(key=abs)) == (-0.3, 0.3, -0.3)
    assert group.reduce(max) == 0.2
    assert group.aggregate(dryas.Aggregator(int, lambda n, _: n + 1, operator.add, str)) == "3"
    with pytest.raises(ZeroDivisionError):
        group.reduce(lambda a, b: a / 0)
