"""Point files, read through k-means: with a center for every point, the centers are the points."""

import gzip
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import dryas

POINTS = [[1.5, -2.0], [30.25, 4.0], [5.0, 600.125], [7.5, 8.0]]
BARE = "".join(f"{x},{y}\n" for x, y in POINTS)
NAMED = "x,y\n" + BARE


def read(paths, k=4, **options):
    result = dryas.apps.kmeans(paths, k, init="first", max_iter=0, **options)
    assert len(result.labels) == k
    return result


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        NAMED,
        "0,1\n" + BARE,
        '"x","y"\n' + BARE.replace(",", ", "),
        NAMED.replace(",", "\t"),
        BARE.replace(",", ";").replace(".", ","),
        NAMED.replace(",", ";").replace(".", ","),
        BARE.replace(",", "  ").replace(".", ","),
        "  " + BARE.replace(",", " \t ").replace("\n", " \r\n  "),
        "# x y\n" + BARE.replace(",", " ") + "# end\n",
        "Survey of 2024\n" + BARE.replace(",", " "),
        "\ufeffSurvey,\n\n" + NAMED.replace("\n", "\r\n,\r\n"),
        NAMED.replace("\n", ",\n"),
        BARE.replace("600.125", "+6.00125E2"),
        BARE.replace("600.125", "0.600125D+03").replace(",", " "),
        "x,y\n" + BARE.replace("\n", ",\n"),
        '"x" "y"\n' + "".join(f'"{7 * i}" {x} {y}\n' for i, (x, y) in enumerate(POINTS)),
        ",0,1\n" + "".join(f"{i},{x},{y}\n" for i, (x, y) in enumerate(POINTS)),
        "name,x,y\n" + "".join(f'"{x}, {y} N",{x},{y}\n' for x, y in POINTS),
        ",x,y\n" + "".join(f"{i},{x},{y}\n" for i, (x, y) in enumerate(POINTS)),
        "".join(f"#ff00{i}0,{x},{y}\n" for i, (x, y) in enumerate(POINTS)),
    ],
)
def test_text_as_people_save_it(write, text):
    assert read(write(text)).centers.tolist() == POINTS
    assert read(write(gzip.compress(text.encode()), "é p.CSV.GZ")).centers.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "message", "shape", "option"),
    [
        ("site,2022,2023\nN,1,2\nS,3,4\n", "read as a header", (2, 2), {"header": True}),
        ("site,2021,2022,2023\nN,1,2,3\nS,4,5,6\n", "as a header", (2, 3), {"header": True}),
        ("gene,0,6,24\n" + "g,.1,.5,.2\n" * 9, "as a header", (9, 3), {"header": True}),
        ("0,1,2\n5,9,6\n7,3,8\n", "read as data", (3, 3), {"header": False}),
        ("height\n1,5\n2,25\n", "could also be 1 column", (2, 2), {"delimiter": ","}),
        ("x,cluster,distance\n1,0,2\n", "count as coordinates", (1, 3), {"columns": "x"}),
        ("x,y\n1,5 kg\n2,6 kg\n", "'y' is left out, since '5 kg'", (2, 1), {"columns": "x"}),
        ("x,y\n1,?\n2,?\n3,4\n", "'y' is left out, since '\\?'", (3, 1), {"columns": "x"}),
        ('x,y\n1,"[1.0, 2]"\n2,"[3, 4]"\n', "'y' is left out", (2, 1), {"columns": "x"}),
        ("x,y\n1,\n2,NA\n", "'y' is left out, since it is blank", (2, 1), {"columns": "x"}),
        ("".join(f"{i},7,9\n" for i in range(5)), "counts the rows", (5, 3), {"columns": "2,3"}),
        ("".join(f"{3 * i},7,9\n" for i in range(200)), "counts the", (200, 3), {"columns": "2"}),
    ],
)
def test_a_doubt_is_named_until_an_option_settles_it(write, recwarn, text, message, shape, option):
    with pytest.warns(dryas.DryasWarning, match=message):
        result = dryas.apps.kmeans(write(text), 1)
    assert (len(result.labels), result.centers.shape[1]) == shape
    dryas.apps.kmeans(write(text), 1, **option)
    assert not [each for each in recwarn if each.category is dryas.DryasWarning]


def test_numbers_that_a_table_holds_as_text_get_a_warning(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2.0], "y": ["1.5", "2.5"], "name": ["a", "b"]})
    frame.to_parquet(tmp_path / "p.parquet")
    for points in tmp_path / "p.parquet", dryas.from_iterable(frame.to_dict("records")):
        with pytest.warns(dryas.DryasWarning, match="'y' is left out") as warned:
            assert read(points, 2).centers.tolist() == [[1], [2]]
        assert len(warned) == 1


def test_row_labels_with_gaps_are_not_clustered_in_silence(write):
    path = write("x y\n" + "".join(f"{i * i} {x} {y}\n" for i, (x, y) in enumerate(POINTS)))
    with pytest.warns(dryas.DryasWarning, match="above row labels.*--header"):
        read(path)
    with pytest.warns(dryas.DryasWarning, match="read as row labels"):
        assert read(path, header=True).centers.tolist() == POINTS


def test_one_column(write):
    assert read(write("height\n1\n2.5\n"), 2).centers.tolist() == [[1], [2.5]]


def test_many_files_of_different_formats(tmp_path, write):
    write("x,y\n1.5,-2\n", "a.csv")
    write("Y\tX\n4\t30.25\n", "b.tsv")
    np.save(tmp_path / "c.npy", np.float32([POINTS[2]]))
    pd.DataFrame({"y": [8], "x": [7.5]}, index=["row"]).to_parquet(tmp_path / "d.parquet")
    assert read(tmp_path).centers.tolist() == POINTS


def test_float32_stays_float32(tmp_path):
    np.save(tmp_path / "p.npy", np.float32(POINTS))
    frame = pd.DataFrame(np.float32(POINTS), columns=["x", "y"], index=[9, 3, 4, 1])
    frame.assign(name="n").to_parquet(tmp_path / "p.parquet")
    for name in "p.npy", "p.parquet":
        centers = read(tmp_path / name).centers
        assert (centers.dtype, centers.tolist()) == (np.float32, POINTS)


def in_each_form(table, tmp_path):
    pq.write_table(table, path := tmp_path / "table.parquet", row_group_size=3)
    rows = dryas.from_iterable(table.to_pylist())
    return path, table, table.to_pandas(), pl.from_arrow(table), dryas.read_parquet(path), rows


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 2)]
)
def test_a_column_of_lists_is_the_points(tmp_path, kind):
    table = pa.table({"id": [7, 8, 9, 10], "text": list("abcd"), "v": pa.array(POINTS, kind)})
    for source in in_each_form(table, tmp_path):
        result = read(source)
        assert result.centers.tolist() == POINTS
        assert (result.columns, result.left_out) == (("v[0]", "v[1]"), ("id", "text"))
        assert read(source, columns="v,id").centers[0].tolist() == [*POINTS[0], 7]
    assert dryas.apps.embed(table).ids == ["7", "8", "9", "10"]
    assert dryas.apps.embed(tmp_path / "table.parquet").ids == ["7", "8", "9", "10"]


def test_a_list_beside_other_numbers_is_a_choice_that_is_said(tmp_path):
    x, y = zip(*POINTS, strict=True)
    for source in in_each_form(pa.table({"year": [1, 2, 3, 4], "v": POINTS}), tmp_path):
        with pytest.warns(dryas.DryasWarning, match="from v, and not from year; --columns"):
            assert read(source).centers.tolist() == POINTS
    for source in in_each_form(pa.table({"x": x, "y": y, "v": [[1.0]] * 4}), tmp_path):
        with pytest.warns(dryas.DryasWarning, match="from x, y, and not from v; --columns"):
            assert read(source).centers.tolist() == POINTS


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": [*POINTS[:3], [1.0]]}, "'v' has 1 numbers, but the first has 2"),
        ({"v": [*POINTS[:3], None]}, "row 3 .*missing"),
        ({"v": [*POINTS[:3], [1.0, None]]}, "row 3 .*missing"),
        ({"v": POINTS, "w": POINTS}, r"several lists of numbers \(v, w\)"),
    ],
)
def test_lists_that_are_not_points_are_refused(tmp_path, columns, message):
    for source in in_each_form(pa.table(columns), tmp_path):
        with pytest.raises(dryas.InputError, match=message):
            read(source)


def test_vectors_of_spark_and_tensors_of_arrow(tmp_path):
    dense = [{"type": 1, "size": None, "indices": None, "values": point} for point in POINTS]
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(POINTS))
    for column in dense, tensors:
        pq.write_table(pa.table({"features": column}), tmp_path / "p.parquet")
        assert read(tmp_path / "p.parquet").centers.tolist() == POINTS
    dense[2] |= {"type": 0, "size": 9, "indices": [3, 5]}
    with pytest.raises(dryas.InputError, match="sparse vectors"):
        read(pa.table({"features": dense}))


def test_row_labels_are_left_out_of_any_table(tmp_path):
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    for name in "id", "ID", "Unnamed: 0":
        table = pa.table({name: [5, 6, 7, 8], **frame})
        for source in in_each_form(table, tmp_path):
            result = read(source)
            assert (result.centers.tolist(), result.left_out) == (POINTS, (name,))
    for labels in [5, 6, 7, 9], list("abcd"):
        labelled = frame.set_axis(pd.Index(labels, name="sample"))
        labelled.to_parquet(path := tmp_path / "labelled.parquet")
        for source in labelled, path, pq.read_table(path):
            assert read(source).centers.tolist() == POINTS
            assert dryas.apps.embed(source).ids == list(map(str, labels))


def test_other_objects_are_read_as_what_they_are():
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    places = [namedtuple("Place", "id x y")(i, *point) for i, point in enumerate(POINTS)]
    for source in (
        frame.assign(name=list("abcd")),
        frame.convert_dtypes(),
        frame.astype("Sparse[float]"),
        frame.to_records(index=False),
        pd.Series(list(np.array(POINTS))),
        pl.Series(POINTS),
        places,
        dryas.from_iterable(places),
    ):
        assert read(source).centers.tolist() == POINTS
    assert read(frame.x).centers.tolist() == [[x] for x, _ in POINTS]
    for source, message in (
        (frame.to_dict("list"), "a dict may hold"),
        ({1.0, 2.0}, "a set"),
        (scipy.sparse.csr_array(POINTS), "csr_array is sparse"),
        (scipy.sparse.coo_matrix(POINTS), "coo_matrix is sparse"),
    ):
        with pytest.raises(dryas.InputError, match=message):
            read(source)


def test_the_dicts_of_a_query_are_read_by_their_keys():
    records = [{"x": x, "y": y} if y < 5 else {"y": y, "x": x} for x, y in POINTS]
    assert read(dryas.from_iterable(records)).centers.tolist() == POINTS
    for odd, message in ({"x": 1}, "lacks 'y'"), ({"x": 1, "y": "a"}, "no number .*'a'"):
        with pytest.raises(dryas.InputError, match=message):
            read(dryas.from_iterable([*records, odd]))


def test_columns_are_chosen_by_name_or_position(write):
    swapped = [[y, x] for x, y in POINTS]
    assert read(write(NAMED), columns="Y, x").centers.tolist() == swapped
    assert read(write(BARE), columns=["2", "1"]).centers.tolist() == swapped
    assert read(write("a,b,c,d\n1,2,3,4\n"), 1, columns="4,1-2").columns == ("d", "a", "b")
    with pytest.raises(dryas.InputError, match="no column 'z'; choose from x, y"):
        read(write(NAMED), columns="z")


def test_a_header_of_numbers_can_be_declared(write):
    assert read(write("2019,2020\n" + BARE), header=True).columns == ("2019", "2020")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\nNaN\n1\n", "line 2: column 1 is NaN; .*remove the row"),
        ("nan,1\n" + BARE, "line 1: column 1 is nan"),
        (NAMED + "\n3,\n", "line 7: column 'y' is empty"),
        (NAMED + "inf,1\n", "line 6: column 'x' is inf"),
        (NAMED + "1e999,1\n", "line 6"),
        (NAMED + "3,abc\n", "line 6: 'abc' in column 'y' is not a number"),
        (NAMED + NAMED, "line 6: 'x' in column 'x' is not a number"),
        ("1.5,2.x\n" + BARE, "line 1: '2.x' is not a number.*--header"),
        (BARE + "1,2,3\n", "line 5: this row has 3 fields"),
        ("1,2,3\n" + BARE, "line 1: this row has 3 fields"),
        ("1 2\n3 4 5\n6 7\n8 9\n", "line 2: this row has 3 fields"),
        ("x\ty\n1,234\t1\n2,500\t2\n", "line 2: '1,234'.*thousands"),
        ('x,y\n"1,234.5",1\n"2,000.5",2\n', "line 2: '1,234.5'.*thousands"),
        ("x,y\n5%,1\n7%,2\n", "line 2: '5%'.*units"),
        ("site,x\na,1\nb,2\nTotal,3\n\n", "last line looks like totals"),
        ("1 1:0.5 2:3\n-1 1:2 3:1\n", "is LIBSVM"),
        ("[[1, 2], [3, 4]]", "is JSON"),
        ("", "no rows of data"),
        ("x,y\n", "no rows of data"),
        ("a,b\nc,d\n", "no column of numbers"),
    ],
)
def test_bad_text_names_the_file_the_line_and_the_remedy(write, text, message):
    with pytest.raises(dryas.InputError, match=rf"input\.csv.*{message}"):
        dryas.apps.kmeans(write(text), 1)


def test_a_fault_deep_in_a_split_file_has_its_true_line(write):
    path = write("x,y\n" + "1.000000001,2.000000002\n" * 400_000 + "3,NA\n")
    with pytest.raises(dryas.InputError, match="line 400002: column 'y' is NA"):
        dryas.apps.kmeans(path, 1)


def test_nan_in_binary_input_names_the_row(tmp_path):
    values = np.arange(700_000.0)
    values[600_001] = np.nan
    np.save(tmp_path / "p.npy", values)
    pd.DataFrame({"x": values}).to_parquet(tmp_path / "p.parquet", row_group_size=250_000)
    for source in tmp_path / "p.npy", tmp_path / "p.parquet", values, dryas.from_numpy(values):
        with pytest.raises(dryas.InputError, match=r"row 600001 \(counting from 0\).*NaN"):
            dryas.apps.kmeans(source, 2)


def test_tasks_cut_large_text_between_its_rows(write, monkeypatch):
    monkeypatch.setattr("dryas.apps.point_files._PIECE_BYTES", 1)
    text = "x,y,note\n" + "".join(f'{i},{i / 2},"{"line" * 20}\n1,2,a\n"\n' for i in range(400))
    assert read(write(text), k=400).centers.tolist() == [[i, i / 2] for i in range(400)]
