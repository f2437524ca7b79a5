"""Placeholders, sheets, references and the log of `each`."""

import csv
import json
import os
import random
from pathlib import Path

import pytest

import dryas
from dryas.apps import each
from tests.apps.test_each import shell, visible
from tests.needs import need
from tests.programs import dryas_command, output_of

pytestmark = pytest.mark.filterwarnings("error::dryas.DryasWarning")


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def printed(out):
    return {path.parent.name: path.read_text() for path in out.glob("*/stdout")}


def logged():
    with open("out.dryas-log/runs.tsv", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize("command", ["echo {/} {/.} x{#}.{/.}y", "echo {#}"])
def test_placeholders_mean_what_they_do_in_gnu_parallel(write, out, command):
    need("GNU parallel")
    paths = [write("", f"in.d/{name}") for name in ("z.fq.gz", "plain", "a.b")]
    each(command, paths, output=out)
    expected = output_of("parallel", "-k", command, ":::", *paths, HOME=str(out.parent))
    assert "".join(printed(out)[path.name] for path in paths) == expected


def test_a_run_whose_number_has_changed_is_done_again(write, out):
    a, b = write("", "a"), write("", "b")
    each("echo {#}", [b], output=out)
    assert each("echo {#}", [a, b], output=out).done == ["a", "b"]
    assert each("echo {#}", [a, b], output=out).done == []


def test_a_record_from_when_a_placeholder_was_plain_text_does_not_count(write, out):
    each("echo {/.} {}", write("", "a"), output=out)
    record = json.loads((path := out / "a/.dryas-each.json").read_text())
    path.write_text(
        json.dumps({"version": 1, **{key: record[key] for key in ("command", "input")}})
    )
    assert each("echo {/.} {}", "a", output=out).done == ["a"]


@pytest.mark.parametrize(
    "word", ["{//}", "{%}", "{1}", "out_{2/.}", "{..}", "{sample}", "{=s/a//=}"]
)
def test_other_placeholders_get_a_warning(write, out, word):
    with pytest.warns(dryas.DryasWarning, match="as it stands"):
        each(["echo", word, "{}"], write("", "a"), output=out)
    assert printed(out) == {"a": f"{word} a\n"}


@pytest.mark.parametrize(
    "word", ["{print $1}", "{print}", "{n++}", "A{3}", "T{2,4}", "${HOME} ${#}", '{"a": 1}']
)
def test_other_braces_do_not(write, out, word):
    each(["echo", word], write("", "a"), output=out)
    assert printed(out) == {"a": f"{word} a\n"}


def test_bwa_aligns_paired_reads_to_an_indexed_reference(write, out):
    need("BWA")
    genome = "".join(random.Random(0).choices("ACGT", k=3000))
    write(f">chr\n{genome}\n", "genome/ref.fa")
    output_of("bwa", "index", "genome/ref.fa")
    starts = {"liver": 100, "lung": 2000}
    for name, start in starts.items():
        mate = genome[start + 200 : start + 280][::-1].translate(str.maketrans("ACGT", "TGCA"))
        write(f">pair\n{genome[start : start + 80]}\n", f"reads/{name}_1.fa")
        write(f">pair\n{mate}\n", f"reads/{name}_2.fa")
    write(
        "sample,r1,r2\n" + "".join(f"{n},reads/{n}_1.fa,reads/{n}_2.fa\n" for n in starts), "s.csv"
    )
    command = r"bwa mem -R '@RG\tID:{sample}' -o {sample}.sam genome/ref.fa {r1} {r2}"
    assert dryas_command("each", command, "--sheet", "s.csv", "-o", "out").returncode == 0
    for name, start in starts.items():
        assert sorted(os.listdir(out / name)) == [
            ".dryas-each.json",
            f"{name}.sam",
            "stderr",
            "stdout",
        ]
        lines = (out / name / f"{name}.sam").read_text().splitlines()
        assert [line.split()[3] for line in lines[-2:]] == [str(start + 1), str(start + 201)]


@pytest.mark.parametrize(
    "text",
    [
        "run,Rate,the seed\n007,0.10,-1\nNA,1e-3,\n",
        "\ufeffMy grid\r\n\r\nrun;Rate;the seed\r\n007;0.10;-1\r\n;;\r\nNA; 1e-3 ;\r\n",
        "run\tRate\tthe seed\n007\t0.10\t-1\n# later\nNA\t1e-3\t\n",
    ],
)
def test_a_grid_of_parameters_is_passed_as_it_was_typed(write, out, text):
    each("printf [%s] {#} {rate} {the_seed}", sheet=write(text), output=out)
    assert printed(out) == {"007": "[1][0.10][-1]", "NA": "[2][1e-3][]"}


def test_a_value_is_an_argument_and_never_shell_text(write, out):
    sheet = write('id,v\na,"$(touch x); {id} *"\n')
    each("printf [%s] {v}", sheet=sheet, output=out)
    assert visible(out) == {"a/stdout": "[$(touch x); {id} *]"}
    for command in "sh -c 'echo {v}'", "env bash -ec ./{v}":
        with pytest.raises(dryas.InputError, match="not safe inside"):
            each(command, sheet=sheet, output=out)


def test_a_column_may_end_in_a_full_stop_and_a_value_is_not_expanded(write, out):
    each("echo {No.} {v}", sheet=write("id,No.,v\na,1.5,k=~/z\n"), output=out)
    assert printed(out) == {"a": "1.5 k=~/z\n"}


def test_a_sheets_files_are_safe_wherever_they_are(write, out, monkeypatch):
    paths = write("near", "My Data/raw/a.fq"), write("far", "b.fq")
    monkeypatch.chdir(write(f"id,r\na,../raw/a.fq\nb,{paths[1]}\n", "My Data/work/s.csv").parent)
    each("sh -c 'cat {r}; rm {r}; touch {r.}.new'", sheet="s.csv", output=out)
    assert printed(out) == {"a": "near", "b": "far"}
    assert [path.read_text() for path in paths] == ["near", "far"]
    assert all(path.is_relative_to(out) for path in out.parent.rglob("*.new"))


@pytest.mark.parametrize("folder", ["../raw", "{}/raw"])
def test_a_file_elsewhere_that_a_script_names_is_found_and_followed(
    write, out, monkeypatch, folder
):
    write("old", "raw/a.fq"), write("ref ", "raw/ref")
    monkeypatch.chdir(write("id\na\n", "work/s.csv").parent)
    command = "sh -c 'cat RAW/ref RAW/{id}.fq | cat'".replace("RAW", folder.format(out.parent))
    for text in "old", "new":
        write(text, "raw/a.fq")
        each(command, sheet="s.csv", output=out)
        assert printed(out) == {"a": f"ref {text}"}


def test_a_mistyped_file_in_a_sheet_gets_a_warning(write, out):
    write("", "a.fq")
    with pytest.warns(dryas.DryasWarning, match=r"there is no b\.fq"):
        each("cat {r}", sheet=write("id,r\na,a.fq\nb,b.fq\n"), output=out, dry_run=True)


def test_a_folder_for_output_is_made_in_each_run(write, out):
    os.mkdir("copies")
    each("cp {} copies/{/.}.txt", write("text", "a.fq"), output=out)
    assert visible(out) == {"a.fq/copies/a.txt": "text"}


@pytest.mark.parametrize("command", ["cat {file}", "sh -c 'cat {file}'", "cat {file.}.txt"])
def test_a_value_brings_its_file(write, out, tmp_path, monkeypatch, command):
    names = ["here.txt", "-dash.txt", "../up.txt", str(tmp_path / "far.txt"), "beside/it.txt"]
    for number, name in enumerate(["work/here", "work/-dash", "up", "far", "work/meta/beside/it"]):
        write(str(number), f"{name}.txt")
    sheet = write("file\n" + "\n".join(names), "work/meta/sheet.csv")
    monkeypatch.chdir("work")
    each(command, sheet=sheet, output=out)
    assert printed(out) == {Path(name).name: str(number) for number, name in enumerate(names)}
    for name in "up.txt", "work/meta/beside/it.txt":
        write("changed", name)
    assert each(command, sheet=sheet, output=out).done == ["up.txt", "it.txt"]


def test_only_a_row_that_has_changed_is_done_again(write, out):
    each("echo {v}", sheet=write("id,v,note\na,1,x\nb,2,x\n"), output=out)
    again = each("echo {v}", sheet=write("id,v,note\nc,0,x\nb,3,x\na,1,y\n"), output=out)
    assert (again.done, again.skipped) == (["c", "b"], ["a"])


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("echo {v}", "id,v\na,1\nA,2\n", "row 2: 'A' names an earlier"),
        ("echo {v}", "id,v\n../a,1\n", "cannot name a folder"),
        ("echo {v}", "id,v\n,1\n", "cannot name a folder"),
        ("echo {v}", "id,v\n", "has no rows"),
        ("echo {}", "id,v\na,1\n", "takes its columns: {id}, {v}"),
        ("echo {w}", "id,v\na,1\n", "takes its columns"),
        ("echo {v}", "id,v\na,twice\n", "twice could be"),
    ],
)
def test_a_bad_sheet_is_refused(write, out, command, text, message):
    write("1", "twice"), write("2", "meta/twice")
    with pytest.raises(dryas.InputError, match=message):
        each(command, sheet=write(text, "meta/s.csv"), output=out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("words", "extras", "expected"),
    [
        (["db/ref.fa"], [], "db/ref.dict db/ref.fa db/ref.fa.bwt"),
        (["--index=db/ref"], [], "db/ref.1.bt2 db/ref.dict db/ref.fa db/ref.fa.bwt"),
        (["sh", "-c", "x db/ref.fa db/ref2 > db/ref"], [], "db/ref.dict db/ref.fa db/ref.fa.bwt"),
        (["-o", "db/ref", "--prefix=db/ref", "db", "2", "list"], [], ""),
        ([], ["db/ref.1", "db/*2"], "db/ref.1.bt2 db/ref2"),
        ([], ["star"], "star/deep/SA"),
        ([], ["{}/star", "{}/db/ref.fa"], "ref.dict ref.fa ref.fa.bwt star/deep/SA"),
    ],
)
def test_which_files_a_run_gets(write, out, tmp_path, words, extras, expected):
    for (
        name
    ) in "db/ref.fa db/ref.fa.bwt db/ref.dict db/ref.1.bt2 db/ref2 star/deep/SA 2.fa".split():
        write("", name)
    script = write("find . -type f ! -name a | cut -c3-", "list.sh")
    extras = [extra.format(tmp_path) for extra in extras]
    result = each(["sh", script, *words], write("", "a"), with_=extras, output=out)
    assert sorted(printed(out)["a"].split()) == sorted(result.references) == expected.split()
    assert sorted(os.listdir(out / "a")) == [".dryas-each.json", "stderr", "stdout"]


def test_a_changed_index_runs_everything_again(write, out):
    write("old", "ref.bwt")
    command = ["sh", "-c", 'cat "$0.bwt"', "ref"]
    each(command, write("", "a"), output=out)
    write("new", "ref.bwt")
    each(command, "a", output=out)
    assert printed(out) == {"a": "new"}


def test_a_failure_points_to_a_folder_that_was_not_given(write, out):
    write("", "index/part")
    with pytest.warns(dryas.DryasWarning, match="add --with index"):
        assert each("ls index", write("", "a"), output=out).failures
    assert each("ls index", "a", with_="index", output=out).done == ["a"]


@pytest.fixture
def large(write, monkeypatch):
    monkeypatch.setattr("dryas.apps.programs.copies.LARGE_BYTES", 5)
    return write("genome\n", "ref")


def test_a_large_reference_is_copied_once(write, out, large):
    each("stat -c %i,%h ref {}", [write("", name) for name in "abc"], output=out)
    each("stat -c %i,%h {r}", sheet=write("id,r\nd,ref\ne,ref\n"), output=out)
    for names in "abc", "de":
        inodes, links = zip(*(printed(out)[n].split()[0].split(",") for n in names), strict=True)
        assert len(set(inodes)) == 1
        assert int(inodes[0]) != large.stat().st_ino
        assert min(map(int, links)) > 1
    assert sorted(os.listdir(out)) == list("abcde")


def test_a_program_that_changes_a_large_reference_harms_no_other_run(write, out, large):
    each(
        ["sh", "-c", 'echo "$1" >> "$0"; cat "$0"', "ref", "{}"],
        [write("", n) for n in "abcd"],
        output=out,
    )
    assert printed(out) == {name: f"genome\n{name}\n" for name in "abcd"}
    assert large.read_text() == "genome\n"


def test_a_large_reference_that_a_run_keeps_becomes_its_own(write, out, large):
    each("mv ref {}.kept", [write("", name) for name in "ab"], output=out)
    assert [(out / name / f"{name}.kept").stat().st_nlink for name in "ab"] == [1, 1]


def test_a_dry_run_prints_what_is_due_and_writes_nothing(write, out):
    write("", "a"), write("", "b c")
    arguments = "each", "cp {} {.}.{#}", "-o", "out", ":::", "a", "b c"
    assert dryas_command(*arguments, "--dry-run").stdout == "cp a a.1\ncp 'b c' 'b c.2'\n"
    assert sorted(os.listdir()) == ["a", "b c"]
    each("cp {} {.}.{#}", "a", output=out)
    assert each("cp {} {.}.{#}", ["a", "b c"], output=out, dry_run=True).commands == [
        "cp 'b c' 'b c.2'"
    ]


def test_the_log_has_every_attempt_and_a_failures_whole_stderr(write, out):
    command = shell('seq 9999 >&2; exit "$(cat "$1")"')
    paths = write("0", "in/good"), write("3", "in/=bad")
    (failure,) = each(command, paths, output=out, retries=1).failures
    assert Path(failure.stderr_path).read_text().split() == list(map(str, range(1, 10_000)))
    assert sorted((row["name"], row["status"], row["command"].split()[-1]) for row in logged()) == [
        *[("'=bad", "exited with status 3", "=bad")] * 2,
        ("good", "exited with status 0", "good"),
    ]
    assert all(float(row["seconds"]) > 0 for row in logged())

    paths[1].write_text("0")
    assert each(command, ".", output=out).done == ["=bad"]
    assert (len(logged()), os.listdir("out.dryas-log")) == (4, ["runs.tsv"])


def test_the_log_of_the_working_folder_stays_in_it(write, tmp_path):
    assert each("cat", write("", "in/a"), output=".").log == str(tmp_path / ".dryas-log/runs.tsv")


def test_replacing_another_commands_results_is_said(write, out):
    each("echo one", write("", "a"), output=out)
    for dry_run, expected in (True, "one a\n"), (False, "two a\n"):
        with pytest.warns(dryas.DryasWarning, match=r"another command \(echo one '\{\}'\).*: a"):
            each("echo two", "a", output=out, dry_run=dry_run)
        assert printed(out) == {"a": expected}
    each("echo two", write("changed", "a"), output=out)
