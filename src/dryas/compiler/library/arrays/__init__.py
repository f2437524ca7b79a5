"""NumPy's arrays and scalars.

An array is a strided `Layout` of memory, as NumPy's is. The arithmetic is done by NumPy's own inner
loops, given the same runs of items that NumPy would give them, so the bits are NumPy's on any CPU.
What is compiled away is the dispatch around those loops. Where NumPy would warn, Python takes over.
"""
