import io
import os

import numpy as np
import pytest

from tests.programs import BIN, ROOT, dryas_command, output_of

POINTS = "name,x,y\na,0,0\nb,10,10\nc,0,2\nd,10,12\n"


def test_centers_go_to_standard_output_and_the_summary_does_not(write):
    done = dryas_command("kmeans", write(POINTS), "-k", 2, "--init", "first")
    assert (done.returncode, done.stdout) == (0, "x,y\n0.0,1.0\n10.0,11.0\n")
    assert done.stderr.splitlines()[-4:] == [
        "4 points in 2 dimensions (x, y)",
        "left out as text or row labels: name",
        "2 clusters, inertia 4, converged after 2 rounds",
        "sizes: 2, 2",
    ]


def test_centers_labels_and_a_plot_are_written(write, tmp_path):
    outputs = ["-o", "c.npy", "--labels", "l.txt", "--plot", "p.png"]
    flags = ["-k", 2, "--init", "first", "--max-iter", 1, "--workers", 2, "--memory", "1GB"]
    done = dryas_command("kmeans", write(POINTS), *flags, *outputs, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert "stopped at the limit of 1 round" in done.stderr
    assert np.load(tmp_path / "c.npy").tolist() == [[0, 1], [10, 11]]
    assert (tmp_path / "l.txt").read_text() == "0\n1\n0\n1\n"
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(os.listdir(tmp_path)) == ["c.npy", "input.csv", "l.txt", "p.png"]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (POINTS + "e,NaN,1\n", [], "input.csv, line 6"),
        (POINTS + "e,1\n", [], "input.csv, line 6"),
        ("", [], "input.csv has no rows"),
        (POINTS, ["-k", 5], "input.csv has only 4 points"),
        (POINTS, ["-k", "many"], "k must be a number"),
        (POINTS, ["--labels", "nowhere/l.txt"], "no folder nowhere"),
        (POINTS, ["--labels", "input.csv"], "is also an input"),
        (POINTS, ["--plot", "p.doc"], "end its name in .png"),
        (POINTS, ["--engine", "spark"], "no engine 'spark'"),
        (None, [], "input.csv does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_outputs_alone(write, tmp_path, text, flags, message):
    write("earlier", "c.csv")
    if text is not None:
        write(text)
    before = os.listdir(tmp_path)
    command = ["kmeans", "input.csv", "-k", 2, "-o", "c.csv", "--labels", "l.txt", *flags]
    done = dryas_command(*command, cwd=tmp_path)
    (line,) = [line for line in done.stderr.splitlines() if "compiling" not in line]
    assert (done.returncode, done.stdout) == (2, "")
    assert message in line
    assert os.listdir(tmp_path) == before
    assert (tmp_path / "c.csv").read_text() == "earlier"


def test_the_summary_names_the_text_column_of_letterdata(data):
    done = dryas_command("kmeans", data / "points" / "letterdata.csv", "-k", 2, "--max-iter", 1)
    assert "20,000 points in 16 dimensions" in done.stderr
    assert "left out as text or row labels: letter\n" in done.stderr


def test_a_warning_is_one_line(write):
    done = dryas_command("kmeans", write("0\n0\n1\n1\n"), "-k", 3)
    assert "dryas: warning: there are only 2 distinct points" in done.stderr
    assert set(np.loadtxt(io.StringIO(done.stdout))) == {0, 1}


def test_run_gives_a_script_its_arguments_its_modules_and_the_engine(write):
    write("def double(x):\n    return 2 * x\n", "job/beside.py")
    script = write(
        "import sys, dryas, beside\n"
        "from dryas.sessions.choice import current_session\n"
        "total = dryas.range(3).map(beside.double).sum()\n"
        "print(sys.argv[1:], current_session().engine.workers, total)\n"
        "sys.exit(7)\n",
        "job/script.py",
    )
    done = dryas_command("run", "--workers", 3, script, "--workers", "x")
    assert (done.returncode, done.stdout) == (7, "['--workers', 'x'] 3 6\n")


def test_a_failing_script_shows_its_own_line(write):
    script = write("import dryas\ndryas.range(2).map(lambda x: 1 / x).sum()\n", "script.py")
    done = dryas_command("run", script)
    assert done.returncode == 1
    assert done.stderr.count("Traceback") == 1
    assert "runpy" not in done.stderr
    assert done.stderr.endswith("in map(<lambda> at script.py:2), partition 0, on record 0\n")


def test_the_examples_run(tmp_path, write):
    output_of(BIN / "python", ROOT / "examples" / "make_points.py", tmp_path / "points.csv")
    assert "converged" in dryas_command("kmeans", tmp_path / "points.csv", "-k", 8).stderr
    counted = dryas_command("run", ROOT / "examples" / "word_count.py", write("b a\nB\n"))
    assert counted.stdout == "2 b\n1 a\n"


def test_the_k_means_listing_finds_two_clusters(write):
    points = write("x,y\n0,0\n1,0\n10,10\n0,1\n1,1\n12,10\n", "points.csv")
    found = dryas_command("run", ROOT / "examples" / "kmeans_listing.py", points, 2)
    assert found.stdout == "0.5,0.5\n11.0,10.0\n"


def test_align_prints_its_matrix_and_says_what_it_chose(write):
    done = dryas_command("align", write(">a\nAAAA\n>b\nCCCC\n", "in.fa"), "--measure", "kimura")
    assert (done.returncode, done.stdout) == (0, "\ta\tb\na\t0\tnan\nb\tnan\t0\n")
    assert done.stderr.splitlines()[-3:] == [
        "2 nucleotide sequences",
        "kimura, by EDNAFULL with gaps 14/4",
        "the distance is undefined (NaN) for 1 pair",
    ]


def test_align_names_a_bad_letters_record_and_line(write):
    done = dryas_command("align", write(">a\nACGTACGTACGT\n>b\nACGT\nACET\n", "in.fa"))
    assert done.returncode == 2
    assert "in.fa, line 5, record 2 (b): 'E' is not a base" in done.stderr


def test_the_dimuon_example_finds_the_z_boson(data, tmp_path):
    events, picture = data / "tables" / "cms" / "Zmumu_Run2011A.csv.gz", tmp_path / "z.png"
    printed = output_of(BIN / "python", ROOT / "examples" / "dimuon.py", events, picture)
    assert ": compiled" in printed
    assert "90 to 91 GeV, with 1420 pairs" in printed
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("kmeans {} -k 2", "x;y\n0;1\n5;5\n"),
        ("pagerank {}", "a b\nb c\n"),
        ("embed {}", ">a\nACGT\n>b\nACGA\n"),
        ("cluster {}", ">a\nACGT\n>b\nACGA\n"),
        ("align {} -o d.tsv; cat d.tsv", ">a\nACGT\n>b\nACGA\n"),
    ],
)
def test_a_pipe_gives_what_the_file_gives(tmp_path, write, command, content):
    write(content, "file")
    printed = {
        output_of("bash", "-ec", f"cat file | {BIN}/dryas {command.format(name)}", cwd=tmp_path)
        for name in ("file", "-", "<(cat file)")
    }
    assert len(printed) == 1
