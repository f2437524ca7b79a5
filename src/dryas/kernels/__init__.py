"""Numba kernels, arrays in and arrays out, and the SIMD layer that they are written in."""
