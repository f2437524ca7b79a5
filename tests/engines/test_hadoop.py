import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pyspark
import pytest

import dryas
from dryas.engines.hadoop import launcher
from tests.programs import BIN, dryas_command, eventually, is_running, python

# A site's command, as far as dryas uses it. RunJar is what the real one starts.
HADOOP = """#!/bin/sh
jars=$(echo {jars}/hadoop-client-*.jar {jars}/slf4j-api-*.jar {jars}/jcl-over-*.jar | tr ' ' :)
echo "Welcome to the site"
[ "$1" = classpath ] && exec echo "$jars"
shift
exec java -Djava.io.tmpdir={conf} -cp "$jars:{conf}" org.apache.hadoop.util.RunJar "$@"
"""
SITE = """<configuration>
<property><name>hadoop.tmp.dir</name><value>{}</value></property>
</configuration>"""
SLEEPER = "import dryas, os; dryas.range(1).map(lambda _: os.system('>up; sleep 600')).count()"


@pytest.fixture(scope="module")
def hadoop():
    with dryas.engine("hadoop", workers=2):
        yield


def test_a_block_larger_than_a_record_of_the_shuffle_arrives(hadoop):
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
    write(SITE.format(tmp_path / "site"), "conf/core-site.xml")
    jars = Path(pyspark.__file__).with_name("jars")
    write(HADOOP.format(jars=jars, conf=tmp_path / "conf"), "bin/hadoop").chmod(0o755)
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "DRYAS_ENGINE": "hadoop"}


def test_a_sites_command_and_configuration_are_used(tmp_path, site):
    source = "import dryas; print(sorted(dryas.range(5).group_by(bool).map(lambda g: g.sum())))"
    assert python(source, cwd=tmp_path, **site) == "[0, 10]\n"
    assert ((tmp_path / "site").exists(), os.listdir(tmp_path / ".dryas")) == (True, [])
    assert os.listdir(tmp_path / "conf") == ["core-site.xml"]  # where RunJar unpacks the bridge


def test_a_killed_driver_leaves_nothing_on_a_site(tmp_path, site):
    command, environment = [sys.executable, "-c", SLEEPER], {**os.environ, **site}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as driver:
        eventually((tmp_path / "up").exists)
        family = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
    eventually(lambda: not any(map(is_running, family)))
    assert os.listdir(tmp_path / ".dryas") == []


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
    environment = {**os.environ, "DRYAS_ENGINE": "hadoop", "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", SLEEPER], cwd=tmp_path, env=environment) as driver:
        eventually((tmp_path / "up").exists)
        family = psutil.Process(driver.pid).children(recursive=True)
        driver.send_signal(sent)
    eventually(lambda: not any(map(is_running, family)))
    assert sent == signal.SIGKILL or os.listdir(tmp_path) == ["up"]
