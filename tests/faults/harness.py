"""Strikes a running program with seeded faults, and checks what it leaves.

    python -m tests.faults.harness FAULTS [ENGINE ...]

It runs in a mount namespace of its own, on a small disk in memory that can really be filled.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil

import dryas
from tests.programs import BIN, MPIEXEC, eventually, is_running, output_of

PROGRAM = Path(__file__).with_name("program.py")
LINKS = [(n % 150, n * n % 149) for n in range(600)]
EARLIER = [(0, 0.0)]
WORKER_TITLES = ("engines.local.worker", "ray::", "multiprocessing.spawn", "--engine mpi")


class Run:
    def __init__(self, engine):
        launch = [*MPIEXEC, "-n", "2"] if engine == "mpi" else []
        workers = [] if engine == "mpi" else ["--workers", "2"]
        self.mark = os.urandom(8).hex()
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*launch, BIN / "dryas", "run", "--engine", engine, *workers, PROGRAM],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env={**os.environ, "FAULTS_RUN": self.mark},
        )
        self.process.stdout.readline()
        self.started, self.known = time.monotonic(), set()
        self.family()

    def family(self):
        """All that this run has started, even if it has lost its parent."""
        with suppress(psutil.Error):
            self.known.update(psutil.Process(self.process.pid).children(recursive=True))
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("FAULTS_RUN") == self.mark:
                    self.known.add(process)
        return sorted(filter(is_running, self.known), key=lambda process: process.pid)

    def workers(self):
        def is_worker(process):
            with suppress(psutil.Error):
                title = " ".join(process.cmdline())
                is_leaf = process.pid != self.process.pid and not process.children()
                is_rays_own = "raylet/raylet" in title or "Agent" in title
                return is_leaf and not is_rays_own and any(t in title for t in WORKER_TITLES)

        return list(filter(is_worker, self.family()))

    def end(self):
        """Its exit status, and what it said."""
        try:
            self.process.wait(120)
            eventually(lambda: not self.family())
        finally:
            for process in self.family():
                process.kill()
            self.process.stdout.close()
        with self.log:
            self.log.seek(0)
            return self.process.returncode, self.log.read()


def kill_worker(run, random):
    for worker in random.sample(workers := run.workers(), min(1, len(workers))):
        worker.kill()
    return bool(workers)


def kill_driver(run, random):
    run.family()
    run.process.kill()
    return True


def stall_worker(run, random):
    for worker in random.sample(workers := run.workers(), min(1, len(workers))):
        worker.suspend()
        with suppress(subprocess.TimeoutExpired):
            run.process.wait(random.uniform(0.5, 2.5))
        with suppress(psutil.Error):
            worker.resume()
    return bool(workers)


def fill_disk(run, random):
    with open("filler", "ab", buffering=0) as filler, suppress(OSError):
        while filler.write(bytes(1 << 20)):
            pass
    return True


def delete_replica(run, random):
    return _spoil(random, Path.unlink)


def corrupt_replica(run, random):
    def flip_a_bit(path):
        with path.open("r+b") as file:
            file.seek(at := random.randrange(path.stat().st_size))
            os.pwrite(file.fileno(), bytes([file.read(1)[0] ^ 1 << random.randrange(8)]), at)

    return _spoil(random, flip_a_bit)


def _spoil(random, act):
    """Of the input's partitions or catalog, always sparing one copy of each file."""
    copies = {}
    for path in sorted(Path().glob("root-*/*/links/**/*.*")):
        copies.setdefault(path.name, []).append(path)
    victims = [path for paths in copies.values() for path in paths[:-1]]
    act(random.choice(victims))
    return True


FAULTS = kill_worker, kill_driver, stall_worker, fill_disk, delete_replica, corrupt_replica


def store():
    return dryas.Store(["root-0", "root-1", "root-2"], replicas=2)


def outputs():
    table = Path("totals.csv")
    return dryas.read_dataset(store(), "totals").collect(), table.read_bytes()


@contextmanager
def fresh_folder(disk):
    folder = tempfile.mkdtemp(dir=disk)
    with chdir(folder):
        dryas.from_iterable(LINKS, partitions=6).write_dataset(store(), "links")
        dryas.from_iterable(EARLIER).write_dataset(store(), "totals")
        Path("totals.csv").write_bytes(b"earlier")
        yield
    shutil.rmtree(folder)


def trial(engine, random, expected, seconds):
    """The faults that struck, and how the run ended."""
    run, struck = Run(engine), []
    for moment in sorted(random.uniform(0, seconds) for _ in range(random.randint(1, 4))):
        time.sleep(max(0, run.started + moment - time.monotonic()))
        fault = random.choice(FAULTS)
        with suppress(psutil.NoSuchProcess):
            if run.process.poll() is None and fault(run, random):
                struck.append(fault.__name__)
    status, said = run.end()
    Path("filler").unlink(missing_ok=True)

    story = f"{engine}, {struck}: status {status}\n{said}"
    if status == 0:
        ending = "the same bits"
        assert outputs() == expected, story
    elif "kill_driver" in struck or (engine == "mpi" and "kill_worker" in struck):
        ending = "killed"
    else:
        ending = "a clear error"
        assert "clear error:" in said, story
        assert "Traceback" not in said, story
        assert "fill_disk" in struck or struck.count("kill_worker") >= 3, story
    for found, new, old in zip(outputs(), expected, (EARLIER, b"earlier"), strict=True):
        assert found in (new, old), story
    assert dryas.read_dataset(store(), "links").collect() == LINKS, story
    if status:
        status, said = Run("serial").end()
        assert (status, outputs()) == (0, expected), f"{story}\nthen: {said}"
    assert store().repair() == store().verify() == [], story
    return struck, ending


def main(disk, count, engines):
    seconds, results = {}, []
    for engine in dict.fromkeys(["serial", *engines]):
        with fresh_folder(disk):
            status, said = (run := Run(engine)).end()
            assert status == 0, said
            seconds[engine] = (
                Path("totals.csv").stat().st_mtime - time.time() + time.monotonic() - run.started
            )
            results.append(outputs())
    assert all(each == results[0] for each in results)
    faults, endings = Counter(), Counter()
    while faults.total() < count:
        engine = engines[(seed := endings.total()) % len(engines)]
        with fresh_folder(disk):
            struck, ending = trial(engine, random.Random(seed), results[0], seconds[engine])
        faults.update(struck)
        endings[engine, ending] += 1
    print(faults.total(), "faults:", dict(faults))
    print(endings.total(), "runs:", dict(sorted(endings.items())))


if __name__ == "__main__":
    if "FAULTS_DISK" not in os.environ:
        with tempfile.TemporaryDirectory() as place:
            command = ["unshare", "-rm", sys.executable, "-m", __spec__.name, *sys.argv[1:]]
            sys.exit(subprocess.call(command, env={**os.environ, "FAULTS_DISK": place}))
    output_of("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", os.environ["FAULTS_DISK"])
    warnings.simplefilter("ignore", dryas.DryasWarning)
    with dryas.engine("serial"):
        main(os.environ["FAULTS_DISK"], int(sys.argv[1]), sys.argv[2:] or ["local"])
