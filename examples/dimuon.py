"""Finds the Z boson in pairs of muons that the CMS detector recorded in 2011.

    python examples/dimuon.py Zmumu_Run2011A.csv.gz z_peak.png

The file derives from record 545 of the CERN Open Data Portal (CMS Collaboration; T. McCauley).
"""

import sys
from math import cos, cosh, sqrt

from matplotlib.figure import Figure

import dryas


def mass(pair):
    """In GeV. A muon's own mass is too small to matter."""
    spread = cosh(pair.eta1 - pair.eta2) - cos(pair.phi1 - pair.phi2)
    return sqrt(2 * pair.pt1 * pair.pt2 * spread)


events, picture = sys.argv[1:]
masses = dryas.read_csv(events).map(mass)
counts, edges = masses.histogram(60, range=(60, 120))
print(masses.explain())
peak = counts.argmax()
print(f"The peak is at {edges[peak]:g} to {edges[peak + 1]:g} GeV, with {counts[peak]} pairs.")

figure = Figure(layout="constrained")
axes = figure.subplots()
axes.stairs(counts, edges, fill=True)
axes.axvline(91.19, color="black", linestyle=":", label="Z boson, 91.19 GeV")
axes.set(xlabel="dimuon mass (GeV)", ylabel="pairs per GeV", title="CMS open data, 2011")
axes.legend()
figure.savefig(picture)
