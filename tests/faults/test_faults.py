import sys

import pytest

from tests.faults.scenarios import SCENARIOS
from tests.needs import need
from tests.programs import ROOT, output_of


def faults_fired(engine, scenarios):
    """In one seeded run of each scenario."""
    need("user namespaces")
    command = sys.executable, "-m", "tests.faults.harness", 1, engine, "--scenario", *scenarios
    return int(output_of(*command, cwd=ROOT).split()[0])


def test_outputs_on_a_disk_withstand_faults():
    names = [name for name, each in SCENARIOS.items() if not each.store]
    assert faults_fired("local-isolated", names) >= len(names)


@pytest.mark.cluster
def test_folders_that_tasks_write_in_object_stores_withstand_faults():
    need("npm", "micromamba")
    assert faults_fired("dask", ["s3-partitioned", "azure-parquet"]) >= 2
