"""The CPU that this process compiles for, and the shape of its vectors.

Each process has its own, and a driver's need not be its workers'. So nothing that is laid out by
these numbers may be pickled or saved, and no result may depend on them.
"""

import os

from llvmlite import binding

_AVX_IS_OFF = "corei7-avx", "core-avx-i", "sandybridge", "ivybridge", "nocona"  # Numba's default


def _features(cpu: str) -> str:
    """Those that Numba's code generator will choose, which takes long to load and ask."""
    if "NUMBA_CPU_FEATURES" in os.environ or os.environ.get("NUMBA_CPU_NAME") == "generic":
        return os.environ.get("NUMBA_CPU_FEATURES", "")
    features: str = binding.get_host_cpu_features().flatten()
    has_avx = int(os.environ.get("NUMBA_ENABLE_AVX", cpu not in _AVX_IS_OFF))
    return features if has_avx else features.replace("+avx", "-avx")


TRIPLE: str = binding.get_process_triple()
CPU: str = os.environ.get("NUMBA_CPU_NAME", binding.get_host_cpu_name())
FEATURES = _features(CPU)


def _registers() -> tuple[int, int]:
    """The width of a SIMD register in bytes, and their number."""
    if "+avx512f" in FEATURES:
        return 64, 32
    if "+avx" in FEATURES:
        return 32, 16
    return 16, 32 if TRIPLE.startswith(("aarch64", "arm64")) else 16


REGISTER_BYTES, REGISTER_COUNT = _registers()
