"""NumPy's arrays and scalars.

An array is a strided `Layout` of memory, as NumPy's is. The arithmetic is done by NumPy's own inner
loops, given the same runs of items that NumPy would give them, so the bits are NumPy's on any CPU.
What is compiled away is the dispatch around those loops. Where NumPy would warn, Python takes over.
"""

import numpy as np

# Those against which this has been checked. With another, all of NumPy is left to Python.
IS_KNOWN = np.__version__.startswith(("2.3.", "2.4.", "2.5.", "2.6."))
