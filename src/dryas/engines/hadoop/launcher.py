"""Finds a Hadoop, and builds the bridge against it."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from dryas.errors import EngineError, InputError
from dryas.system.atomic import replacing

_SOURCES = sorted(Path(__file__).with_name("java").glob("*.java"))
_JARS = ("hadoop-client-api-*", "hadoop-client-runtime-*", "slf4j-api-*", "jcl-over-slf4j-*")
# A site's JVMs may be older than the driver's compiler.
_JAVAC_FLAGS = ("-proc:none", "-source", "8", "-target", "8", "-Xlint:-options")
_ONLY_IN_LISTS = {
    "core": {"fs.AbstractFileSystem.file.impl": "org.apache.hadoop.fs.local.LocalFs"},
    "mapred": {"mapreduce.cluster.local.dir": "${hadoop.tmp.dir}/mapred/local"},
    "yarn": {},
}
_JDK = "install a JDK, 17 or later (`apt install default-jdk-headless`), or set JAVA_HOME"


def on_site(hadoop: str) -> list[str]:
    """The command that starts the client with the site's own configuration."""
    classpath = _output([hadoop, "classpath", "--glob"]).rpartition("\n")[2]  # after any banner
    return [hadoop, "jar", _bridge(classpath), "dryas.Client"]


def on_this_machine(scratch: str, workers: int) -> list[str]:
    """The same for `LocalJobRunner`, from the Hadoop that PySpark carries."""
    java = _jdk_program("java")
    if (spark := find_spec("pyspark")) is None:
        raise InputError(
            "there is no `hadoop` command; put one on the PATH, or to run its jobs on this "
            "machine install dryas with its [hadoop] extra"
        )
    folder = Path(str(spark.origin)).with_name("jars")
    classpath = os.pathsep.join(str(jar) for name in _JARS for jar in folder.glob(name))
    settings = {
        "fs.file.impl": "dryas.PrivateDisk",
        "hadoop.tmp.dir": f"{scratch}/hadoop",
        "mapreduce.jobtracker.staging.root.dir": f"{scratch}/hadoop/staging",
        "mapreduce.local.map.tasks.maximum": workers,
        "mapreduce.local.reduce.tasks.maximum": workers,
        "mapreduce.reduce.shuffle.input.buffer.percent": 0.5 / workers,  # they share one heap
        "mapreduce.task.io.sort.mb": 4,  # bundles are few and large, so there is little to sort
    }
    path = _short_defaults(scratch), _bridge(classpath), classpath
    return [
        *(java, "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dslf4j.internal.verbosity=ERROR"),
        *("-XX:TieredStopAtLevel=1", "-cp", os.pathsep.join(path), "dryas.Client"),
        *(f"{key}={value}" for key, value in settings.items()),
    ]


def _short_defaults(scratch: str) -> str:
    """A folder whose files hide Hadoop's lists of defaults, which its code has too.

    It would parse and write those thousand properties five times a job, for most of the job's time.
    """
    (folder := Path(scratch, "defaults")).mkdir()
    entry = "<property><name>{}</name><value>{}</value></property>"
    for name, properties in _ONLY_IN_LISTS.items():
        entries = "".join(entry.format(*each) for each in properties.items())
        (folder / f"{name}-default.xml").write_text(f"<configuration>{entries}</configuration>")
    return str(folder)


def _bridge(classpath: str) -> str:
    """The path of its jar, which is compiled once for a machine."""
    digest = sha256(b"".join([classpath.encode(), *map(Path.read_bytes, _SOURCES)])).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "dryas").expanduser()
    if not (jar := cache / f"bridge-{digest[:16]}.jar").exists():
        javac = _jdk_program("javac")
        print("dryas: compiling the bridge to Hadoop, once for this machine", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as classes, replacing([jar]) as (draft,):
            _output([javac, *_JAVAC_FLAGS, "-cp", classpath, "-d", classes, *map(str, _SOURCES)])
            with zipfile.ZipFile(draft, "w") as archive:
                for file in sorted(Path(classes).rglob("*.class")):
                    archive.write(file, file.relative_to(classes))
    return str(jar)


def _jdk_program(name: str) -> str:
    home = os.environ.get("JAVA_HOME")
    if found := (home and shutil.which(name, path=f"{home}/bin")) or shutil.which(name):
        return found
    raise InputError(f"the hadoop engine needs Java, and there is no `{name}`; {_JDK}")


def _output(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise EngineError(f"{command[0]} failed: {done.stderr.strip()[:500]}\n{_JDK}")
    return done.stdout.strip()
