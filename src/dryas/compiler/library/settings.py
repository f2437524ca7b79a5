"""Settings of the process on which code may depend. They are read again for each query."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from dryas.compiler.lowering.builder import Builder
from dryas.compiler.registry import Intrinsic
from dryas.compiler.types import Value, static


def requirement(obstacle: Callable[[Any, None], str]) -> Any:
    """`obstacle` runs as Python, and gives the reason, if any, why the code must not go on."""

    def lower(b: Builder) -> Value:
        captures = b.compilation.captures
        if reason := captures.pin(captures.entry(sys, obstacle, None)):
            b.unsupported(reason)
        return static(None)

    return Intrinsic(lower)
