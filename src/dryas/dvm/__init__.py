"""Runners and watchers over shared arrays, for work that does not fit a query.

>>> space = dryas.dvm.Space()
>>> squares = space.array("squares", [0, 0, 0])
>>> def square(runner, at):
...     runner[squares[at]] = at * at
>>> for at in range(3):
...     space.spawn(square, at, writes=[squares[at]])
>>> space.run().commits, space[squares]
(3, array([0, 1, 4]))
"""

from dryas.dvm.regions import Region
from dryas.dvm.runner import Runner
from dryas.dvm.space import Abort, Outcome, Space

__all__ = ["Abort", "Outcome", "Region", "Runner", "Space"]
