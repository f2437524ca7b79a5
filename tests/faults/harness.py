"""Strikes running programs with seeded faults, and checks what they leave.

It runs in a mount namespace of its own, on a small disk in memory that can really be filled, and
starts its own object stores.
"""

import os
import re
import socket
import sys
import tempfile
import threading
import traceback
import warnings
from argparse import ArgumentParser
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from random import Random

import fsspec

import dryas
from tests.azurite import azurite
from tests.faults import driver
from tests.faults.proxy import proxy
from tests.faults.scenarios import RECORDS, SCENARIOS
from tests.faults.steps import answer_steps
from tests.faults.trial import Trials, hidden_in
from tests.minio import minio
from tests.programs import output_of

ENGINES = "serial", "local", "local-isolated", "dask", "ray", "mpi"
_COMMAND = "python -m tests.faults.harness"
# A run on an object store costs several times as much as one on a disk.
_IN_TURN = [*SCENARIOS, *(name for name, each in SCENARIOS.items() if not each.store)]
_LIBRARIES = {"s3": "s3fs", "az": "adlfs", "dask": "distributed", "ray": "ray"}


class Harness:
    def __init__(self, folder, scenarios):
        self._folder, self._scenarios = folder, scenarios
        self._homes, self._trials = {None: f"{folder}/disk"}, None
        self.tallies, self.violations = defaultdict(Counter), 0

    def start(self, stack):
        """The disk and the stores, each with the input in it, and what listens for steps."""
        os.mkdir(self._homes[None])
        output_of("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", self._homes[None])
        stack.callback(output_of, "umount", "--lazy", self._homes[None])
        listener = socket.create_server(f"{self._folder}/steps", family=socket.AF_UNIX)
        threading.Thread(target=answer_steps, args=(listener, self._at_step), daemon=True).start()
        for store in {SCENARIOS[name].store for name in self._scenarios} - {None}:
            self._start_store(store, stack)
        numbers = dryas.range(RECORDS, partitions=4)
        for home in self._homes.values():
            numbers.write_text(f"{home}/input")

    def strike(self, engine, faults, first_seed):
        with ExitStack() as stack:
            self._trials = Trials(*_opened(engine, stack), self._homes)
            stack.callback(self._trials.end_the_driver)
            for seed in count(first_seed):
                has_tried_all = seed >= first_seed + len(self._scenarios)
                if has_tried_all and self.tallies["engine"][engine] >= faults:
                    break
                self._trial(engine, seed)
        for home in self._homes.values():
            assert not (left := hidden_in(home)), f"a late task on {engine} left {left}"

    def _trial(self, engine, seed):
        name, trials = self._scenarios[seed % len(self._scenarios)], self._trials
        trials.rehearse(name)
        try:
            ending = trials.run(name, Random(f"{engine} {seed}"))
        except Exception:
            ending, self.violations = "a violation", self.violations + 1
            again = f"{_COMMAND} 1 {engine} --seed {seed} --scenario {name}"
            print(again, traceback.format_exc(), sep="\n", flush=True)
            trials.end_the_driver()
        struck = trials.striker.struck
        self.tallies["engine"][engine] += len(struck)
        self.tallies["scenario"][name] += len(struck)
        self.tallies["kind"].update(struck)
        self.tallies["ending"][ending] += 1
        print(f"{engine}, seed {seed}, {name}: {ending} after {struck}", file=sys.stderr)

    def _start_store(self, store, stack):
        if store == "s3":
            os.environ.update(stack.enter_context(minio(Path(tempfile.mkdtemp(dir=self._folder)))))
            name = "AWS_ENDPOINT_URL"
        else:
            name = "AZURE_STORAGE_CONNECTION_STRING"
            os.environ[name] = stack.enter_context(azurite())
        port = re.search(r"127\.0\.0\.1:(\d+)", os.environ[name])[1]  # of blobs, on Azure
        own = stack.enter_context(proxy(int(port), self._fate_of))
        os.environ[name] = os.environ[name].replace(f":{port}", f":{own}")
        fsspec.filesystem(store).mkdir("faults")
        self._homes[store] = f"{store}://faults"

    def _at_step(self, pid):
        if self._trials and self._trials.striker:
            self._trials.striker.at_step(pid)

    def _fate_of(self, request):
        return self._trials and self._trials.striker and self._trials.striker.fate_of(request)


def _opened(engine, stack):
    """A name and options. As at a site, Dask's cluster and its tasks outlive a driver."""
    if engine == "dask":
        from dryas.engines.dask.launcher import local_cluster

        return engine, {"address": stack.enter_context(local_cluster(2, None))}
    return ("local", {"isolate": True}) if engine == "local-isolated" else (engine, {})


def main(arguments):
    used = {*arguments.engines, *(SCENARIOS[name].store for name in arguments.scenario)}
    libraries = [library for name, library in _LIBRARIES.items() if name in used]
    driver.forks.set_forkserver_preload([*driver.PRELOADED, *libraries])
    warnings.simplefilter("ignore", dryas.DryasWarning)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.environ["FAULTS_FOLDER"] = os.environ["XDG_CACHE_HOME"] = folder
        stack.enter_context(dryas.engine("serial"))
        (harness := Harness(folder, arguments.scenario)).start(stack)
        for engine in arguments.engines:
            harness.strike(engine, arguments.faults / len(arguments.engines), arguments.seed)
    print(harness.tallies["kind"].total(), "faults fired")
    for title, tally in harness.tallies.items():
        print(f"by {title}:", ", ".join(f"{name} {number}" for name, number in tally.items()))
    return 1 if harness.violations else 0


def parsed():
    parser = ArgumentParser(_COMMAND, description=__doc__)
    parser.add_argument(
        "faults", type=int, help="how many must fire; each scenario runs at least once"
    )
    parser.add_argument("engines", nargs="+", choices=ENGINES, help="they get equal shares")
    parser.add_argument("--seed", type=int, default=0, help="of the first run on each engine")
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=_IN_TURN)
    return parser.parse_args()


if __name__ == "__main__":
    options = parsed()
    if os.environ.pop("FAULTS_ARE_APART", None):
        sys.exit(main(options))
    again = ["unshare", "-rm", sys.executable, "-m", __spec__.name, *sys.argv[1:]]
    os.execvpe("unshare", again, {**os.environ, "FAULTS_ARE_APART": "1"})
