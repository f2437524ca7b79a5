"""Whether functions are compiled, and when. `DRYAS_COMPILE` chooses."""

import os
import platform
from functools import cache

from dryas.compiler import bytecode
from dryas.errors import warn


def why_off() -> str | None:
    if _setting() in ("0", "false", "no", "off"):
        return "DRYAS_COMPILE=0"
    return None if bytecode.IS_KNOWN else _say_that_python_is_unknown()


def compiler_is_on() -> bool:
    return why_off() is None


def compiles_at_once() -> bool:
    """However little work there is, and even if machine code is no quicker."""
    return _setting() == "always"


def _setting() -> str:
    return os.environ.get("DRYAS_COMPILE", "").strip().lower()


@cache
def _say_that_python_is_unknown() -> str:
    python = f"{platform.python_implementation()} {platform.python_version()}"
    warn(
        f"dryas compiles functions on CPython 3.11 to 3.15, so on {python} they run as Python, "
        "with the same results; upgrade dryas, or set DRYAS_COMPILE=0 to silence this"
    )
    return f"the compiler does not know {python}"
