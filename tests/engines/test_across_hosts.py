"""The cluster engines on three hosts, with the traffic read from the network's own counters."""

import numpy as np
import pytest

from tests.hosts import Hosts
from tests.needs import need

A, B, C = Hosts.addresses
SIZE = 48_000_000  # bytes, of the static data and of what is exchanged
ROUNDS = 20

BESIDE = """
import os, time

def total(batch, offset):
    return [batch.sum() + offset]

def where(x):
    time.sleep(0.3)
    return os.uname().nodename
"""

# It stops after each step, for the test to read the counters.
JOB = f"""
import os, sys, time, numpy as np, dryas, beside

def report(value):
    print("step", value, flush=True)
    sys.stdin.readline()

while len(hosts := set(dryas.range(12).map(beside.where).collect()) - {{"host1"}}) < 2:
    time.sleep(0.5)
# Each host has a folder of this name, on a disk of its own.
out = os.path.join(os.path.dirname(beside.__file__), "out")
dryas.from_iterable([1, 2.5] * 6).write_npy(out)
assert [np.load(f"{{out}}/part-{{i:05}}.npy")[0] for i in range(12)] == [1, 2.5] * 6
report(sorted(hosts))

static = dryas.from_numpy(np.ones({SIZE // 8}), partitions=6)
def step(offset):
    total = static.map_batches(lambda batch: beside.total(batch, offset)).sum()
    if offset in (0, {ROUNDS}, {ROUNDS + 1}):
        report(total)
    return offset + 1

blocks = dryas.range(48, partitions=6).map(lambda key: (key, np.ones({SIZE // 8 // 48})))
report(blocks.group_by(lambda pair: pair[0]).map(lambda g: g.first()[1].sum()).sum())
dryas.iterate(step, 0, max_rounds={ROUNDS + 2})
"""


@pytest.fixture
def hosts():
    need("root", "ip", "user namespaces")
    network = Hosts()
    try:
        network.create()
        (network.job / "beside.py").write_text(BESIDE)
        (network.job / "job.py").write_text(JOB)
        yield network
    finally:
        network.destroy()


def start_mpi(hosts):
    return hosts.start(
        A,
        *("mpiexec", "-hosts", ",".join(Hosts.addresses), "-n", 3, "-localhost", A),
        *("-launcher", "ssh", "-launcher-exec", hosts.enter),
        *("-genv", "MPIR_CVAR_CH4_NETMOD", "ofi", "-genv", "FI_PROVIDER", "tcp"),
        *("dryas", "run", "--engine", "mpi", hosts.job / "job.py"),
    )


def start_dask(hosts):
    hosts.start(
        A, "dask", "scheduler", "--host", A, "--no-dashboard", "--dashboard-address", f"{A}:0"
    )
    workers = ("--nthreads", 1, "--no-dashboard")
    for host in B, C:
        hosts.start(host, "dask", "worker", f"{A}:8786", "--host", host, *workers)
    wait = f"'from distributed import Client; Client(\"{A}:8786\", timeout=99).wait_for_workers(2)'"
    assert hosts.start(A, "python", "-c", wait).wait() == 0
    run = ("dryas", "run", "--engine", "dask", "--address", f"{A}:8786")
    return hosts.start(A, *run, hosts.job / "job.py")


def start_ray(hosts):
    need("Ray")
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "test"}
    settings |= {"RAY_health_check_period_ms": "1000", "RAY_health_check_initial_delay_ms": "1000"}
    for host in A, B, C:
        role = ["--address", f"{A}:6379", "--num-cpus", 1]
        if host == A:
            role = ["--head", "--include-dashboard=false", "--num-cpus", 0]
        node = ("--node-ip-address", host, "--object-store-memory", 400_000_000)
        assert hosts.start(host, "ray", "start", *role, *node, ">&2", **settings).wait() == 0
    run = ("dryas", "run", "--engine", "ray", "--address", f"{A}:6379")
    return hosts.start(A, *run, hosts.job / "job.py", **settings)


@pytest.mark.parametrize(
    ("start", "driver_computes", "survives_loss"),
    [(start_mpi, True, False), (start_dask, False, True), (start_ray, False, True)],
)
def test_static_data_crosses_once_and_exchanges_go_between_workers(
    hosts, start, driver_computes, survives_loss
):
    job = start(hosts)

    def step():
        before = hosts.bytes_received()
        job.stdin.write("\n")
        job.stdin.flush()
        return answer(), np.subtract(hosts.bytes_received(), before) / SIZE

    def answer():
        return next(line for line in job.stdout if line.startswith("step ")).strip()[5:]

    assert answer() == "['host2', 'host3']"  # which do not have beside.py

    total, (driver, *workers) = step()
    assert float(total) == SIZE / 8
    assert sum(workers) > 0.1
    assert driver < (0.4 if driver_computes else 0.02)  # its own third at most, and nobody else's

    total, first_round = step()
    assert float(total) == SIZE / 8
    assert 0.6 < sum(first_round) < 1.6

    total, later_rounds = step()
    assert float(total) == SIZE / 8 + 6 * ROUNDS
    # Ray and Dask may move a task to an idle worker, which then keeps its own copy of the data.
    assert sum(later_rounds) < (1.1 if survives_loss else 0.01)

    if survives_loss:
        hosts.power_off(Hosts.addresses[int(np.argmax(first_round))])
    assert float(step()[0]) == SIZE / 8 + 6 * (ROUNDS + 1)
    job.communicate("\n")
    assert job.returncode == 0
