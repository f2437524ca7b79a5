import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import psutil
import pyspark
import pytest

import dryas
from dryas.engines.hadoop import launcher
from dryas.engines.hadoop.properties import given_properties, size_container
from tests.endings import like_macos, stop, under_way
from tests.needs import need
from tests.programs import BIN, dryas_command, eventually, is_running, output_of, python

# A site's command, as far as dryas uses it. RunJar is what the real one starts.
HADOOP = """#!/bin/sh
jars=$(echo {jars}/hadoop-client-*.jar {jars}/slf4j-api-*.jar {jars}/jcl-over-*.jar | tr ' ' :)
echo "Welcome to the site"
[ "$1" = classpath ] && exec echo "$jars"
shift
exec java -Djava.io.tmpdir={conf} -cp "$jars:{conf}" org.apache.hadoop.util.RunJar "$@"
"""
SLEEPER = "import dryas, os; dryas.range(1).map(lambda _: os.system('>up; sleep 600')).count()"


def configuration(properties, extra=""):
    entries = (f"<name>{key}</name><value>{value}</value>" for key, value in properties.items())
    listed = "".join(f"<property>{each}{extra}</property>" for each in entries)
    return f"<configuration>{listed}</configuration>"


@pytest.fixture(scope="module")
def hadoop():
    need("JDK")
    with dryas.engine("hadoop", workers=2):
        yield


def test_a_bundle_larger_than_a_record_of_the_shuffle_arrives(hadoop):
    arrays = dryas.range(3).map(lambda n: np.arange(n, n + 3_000_000))
    sums = arrays.partition_by(lambda array: int(array[0]) % 2, 2).map(np.sum).collect()
    assert sums == [sum(range(n, n + 3_000_000)) for n in (0, 2, 1)]


def test_a_dead_python_is_retried_a_bounded_number_of_times(hadoop, tmp_path):
    def die_once(x):
        if x == 1 and not os.listdir(tmp_path):
            (tmp_path / "died").touch()
            os._exit(1)
        print("this must not reach the pipe")
        return x

    assert dryas.range(4).map(die_once).sum() == 6
    with pytest.raises(dryas.EngineError, match=r"failed 3 times.*Python process died"):
        dryas.range(1).map(os._exit).count()
    assert dryas.range(4).sum() == 6


@pytest.fixture
def site(tmp_path, write):
    """Its environment."""
    need("JDK")
    write(configuration({"hadoop.tmp.dir": tmp_path / "site"}), "conf/core-site.xml")
    jars = Path(pyspark.__file__).with_name("jars")
    write(HADOOP.format(jars=jars, conf=tmp_path / "conf"), "bin/hadoop").chmod(0o755)
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "DRYAS_ENGINE": "hadoop"}


def test_a_sites_command_and_configuration_are_used(tmp_path, site):
    source = "import dryas; print(sorted(dryas.range(5).group_by(bool).map(lambda g: g.sum())))"
    assert python(source, cwd=tmp_path, **site) == "[0, 10]\n"
    assert ((tmp_path / "site").exists(), os.listdir(tmp_path / ".dryas")) == (True, [])
    assert os.listdir(tmp_path / "conf") == ["core-site.xml"]  # where RunJar unpacks the bridge


@pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGKILL])
def test_a_killed_driver_leaves_nothing_on_a_site(tmp_path, site, sent):
    source = "dryas.range(1).map(nap).count()"
    with under_way(tmp_path, source, **site, **like_macos(tmp_path)) as driver:
        assert stop(driver, sent) == -sent
        assert sent == signal.SIGKILL or os.listdir(tmp_path / ".dryas") == []
    assert os.listdir(tmp_path / ".dryas") == []


def test_a_job_has_the_users_properties_over_the_sites_over_dryass(tmp_path, write, site):
    chosen = {"job.queuename": "site", "job.tags": "site", "reduce.java.opts": "-Xmx1g"}
    write(configuration({f"mapreduce.{k}": v for k, v in chosen.items()}), "conf/mapred-site.xml")
    script = write(
        "import dryas, glob\n"
        "read = lambda _: open(glob.glob('site/**/localRunner/**/job_*.xml', recursive=True)[0])\n"
        "print(dryas.range(1).map(lambda _: read(_).read()).first())\n",
        "job.py",
    )
    flags = "--property", "mapreduce.job.queuename=a b=<c>"
    variable = "mapreduce.job.queuename=variable 'mapreduce.job.name=two words'"
    command = BIN / "dryas", "run", *flags, script
    job = ElementTree.fromstring(
        output_of(*command, cwd=tmp_path, DRYAS_PROPERTIES=variable, **site)
    )
    found = {each.findtext("name"): each.findtext("value") for each in job}
    expected = chosen | {"job.queuename": "a b=<c>", "job.name": "two words"}
    expected |= {"map.memory.mb": "3072", "reduce.memory.mb": "3584"}
    assert {key: found[f"mapreduce.{key}"] for key in expected} == expected
    assert found["mapreduce.map.java.opts"].startswith("-Xmx512m ")


def test_a_property_that_the_site_has_made_final_is_refused(tmp_path, write, site):
    write(configuration({"a.b": "c"}, "<final>true</final>"), "conf/mapred-site.xml")
    done = dryas_command("run", "--property", "a.b=d", write("", "a.py"), cwd=tmp_path, **site)
    assert (done.returncode, "made a.b final" in done.stderr) == (2, True)


def test_a_task_with_every_library_fits_the_default_container(tmp_path, site):
    """The JVM that runs the tasks here is given the options that YARN would give a task's."""
    container = size_container("map", lambda _: "").properties
    source = """
        import dryas, psutil
        def sizes(_):
            import numba, pyarrow
            pyarrow.array(["x"] * 100_000)
            both = [each.memory_info() for each in (psutil.Process(), psutil.Process().parent())]
            return sum(each.rss for each in both) >> 20, sum(each.vms for each in both) >> 20
        print(*dryas.range(1).map(sizes).first())
    """
    options = {"JDK_JAVA_OPTIONS": container["mapreduce.map.java.opts"], "MALLOC_ARENA_MAX": "4"}
    resident, virtual = map(int, python(source, cwd=tmp_path, **site, **options).split())
    half = int(container["mapreduce.map.memory.mb"]) / 2  # the rest is for data
    assert (resident < half, virtual < 2.1 * half) == (True, True)


@pytest.mark.parametrize(
    ("chosen", "size", "heap"),
    [
        ({"mapreduce.map.memory.mb": "8192"}, "8192", "-Xmx512m"),
        ({"mapreduce.map.memory.mb": "-1", "mapred.child.java.opts": "-Xmx1G -Xmx2G"}, "4608", ""),
        ({"mapreduce.task.io.sort.mb": "612"}, "3584", "-Xmx1024m"),
        ({"mapreduce.job.heap.memory-mb.ratio": "0.5"}, "3072", "-Xmx1536m"),
        ({"yarn.scheduler.maximum-allocation-mb": "2048"}, "2048", "-Xmx512m"),
    ],
)
def test_a_container_follows_what_the_site_has_chosen(chosen, size, heap):
    added = size_container("map", lambda key: chosen.get(key, "")).properties
    assert added["mapreduce.map.memory.mb"] == size
    assert added.get("mapreduce.map.java.opts", "").partition(" ")[0] == heap


def test_a_sites_container_with_no_room_for_python_gets_a_warning():
    chosen = {"mapreduce.map.memory.mb": "2048", "mapreduce.map.java.opts": "-Xmx1638m"}
    with pytest.warns(dryas.DryasWarning, match="mapreduce.map.memory.mb=4198"):
        size_container("map", lambda key: chosen.get(key, ""))


@pytest.mark.parametrize("bad", [["queue"], {"a b": 1}, {"a": "\0"}, {"mapreduce.job.reduces": 2}])
def test_a_bad_property_is_refused(bad):
    with pytest.raises(dryas.InputError):
        given_properties(bad)


def test_the_bridge_loads_in_java_8(tmp_path, site):
    with zipfile.ZipFile(launcher.on_site(f"{tmp_path}/bin/hadoop")[2]) as jar:
        assert {int.from_bytes(jar.read(name)[6:8]) for name in jar.namelist()} == {52}


def test_without_java_the_remedy_is_named(write):
    done = dryas_command(
        "run", "--engine", "hadoop", write("", "a.py"), PATH=str(BIN), JAVA_HOME=""
    )
    assert (done.returncode, "install a JDK" in done.stderr) == (2, True)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_driver(tmp_path, sent):
    need("JDK")
    environment = {**os.environ, "DRYAS_ENGINE": "hadoop", "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", SLEEPER], cwd=tmp_path, env=environment) as driver:
        eventually((tmp_path / "up").exists)
        family = psutil.Process(driver.pid).children(recursive=True)
        driver.send_signal(sent)
    eventually(lambda: not any(map(is_running, family)))
    assert sent == signal.SIGKILL or os.listdir(tmp_path) == ["up"]
