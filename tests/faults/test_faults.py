import sys

from tests.needs import need
from tests.programs import ROOT, output_of


def test_a_short_run_of_the_fault_harness():
    need("user namespaces")
    said = output_of(sys.executable, "-m", "tests.faults.harness", 16, cwd=ROOT)
    assert int(said.split()[0]) >= 16
