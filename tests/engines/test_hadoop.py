import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pyspark
import pytest

import dryas
from tests.programs import BIN, dryas_command, eventually, is_running, python

# A site's command, as far as dryas uses it. RunJar is what the real one starts.
HADOOP = """#!/bin/sh
jars=$(echo {jars}/hadoop-client-*.jar {jars}/slf4j-api-*.jar {jars}/jcl-over-*.jar | tr ' ' :)
[ "$1" = classpath ] && exec echo "$jars"
shift
exec java -cp "$jars:{conf}" org.apache.hadoop.util.RunJar "$@"
"""
SITE = """<configuration>
<property><name>hadoop.tmp.dir</name><value>{}</value></property>
</configuration>"""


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


def test_a_sites_command_and_configuration_are_used(tmp_path, write):
    write(SITE.format(tmp_path / "site"), "conf/core-site.xml")
    jars = Path(pyspark.__file__).with_name("jars")
    write(HADOOP.format(jars=jars, conf=tmp_path / "conf"), "bin/hadoop").chmod(0o755)
    source = "import dryas; print(sorted(dryas.range(5).group_by(bool).map(lambda g: g.sum())))"
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    assert python(source, cwd=tmp_path, PATH=path, DRYAS_ENGINE="hadoop") == "[0, 10]\n"
    assert ((tmp_path / "site").exists(), os.listdir(tmp_path / ".dryas")) == (True, [])


def test_without_java_the_remedy_is_named(write):
    done = dryas_command(
        "run", "--engine", "hadoop", write("", "a.py"), PATH=str(BIN), JAVA_HOME=""
    )
    assert (done.returncode, "install a JDK" in done.stderr) == (2, True)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_driver(tmp_path, sent):
    source = "import dryas, os; dryas.range(1).map(lambda _: os.system('>up; sleep 600')).count()"
    environment = {**os.environ, "DRYAS_ENGINE": "hadoop", "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", source], cwd=tmp_path, env=environment) as driver:
        eventually((tmp_path / "up").exists)
        family = psutil.Process(driver.pid).children(recursive=True)
        driver.send_signal(sent)
    eventually(lambda: not any(map(is_running, family)))
    assert sent == signal.SIGKILL or os.listdir(tmp_path) == ["up"]
