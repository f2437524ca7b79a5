"""What one part of a function finds out, and the rest must allow for, even if it comes earlier."""

from __future__ import annotations

from dryas.compiler.lowering.builder import Builder
from dryas.compiler.registry import intrinsic
from dryas.compiler.types import Value, static


@intrinsic()
def declare(b: Builder, finding: Value) -> Value:
    """The function is lowered again if this is new."""
    findings, known = b.compilation.findings, b.known(finding)
    if known not in findings:
        findings.add(known)
        b.compilation.routines.clear()
        b.inference.has_changed = True
        b.dependencies += 1
    return static(None)


@intrinsic()
def is_declared(b: Builder, finding: Value) -> Value:
    """Anywhere in the function. It is a constant."""
    return b.constant(b.known(finding) in b.compilation.findings)
