"""A large display of constants is captured. If the function changes it, each use gets a copy."""

from __future__ import annotations

from typing import Any

from dryas.compiler.ir import Op
from dryas.compiler.library.tuples import as_dict
from dryas.compiler.literals import parts_of
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.primitives import each
from dryas.compiler.lowering.records import is_struct, names_of, values_of
from dryas.compiler.registry import intrinsic
from dryas.compiler.types import Value, static


@intrinsic(Op.LITERAL)
def _literal(b: Builder, holder: Value) -> Value:
    compilation, value = b.compilation, b.known(holder).value
    shared = b.apply(Op.CAPTURED, static(compilation.captures.constant(value)))
    shapes = [(dict, tuple(one)) for one in parts_of(value) if type(one) is dict]
    if compilation.findings.intersection([(Op.LITERAL, id(value)), *shapes]):
        return b.apply(_copied, shared)
    compilation.literals[Op.LITERAL, id(value)] = shared.type
    return shared


def _copied(value: Any) -> Any:
    if isinstance(value, list):
        return [_copied(item) for item in value]
    if isinstance(value, set):
        return set(value)
    if isinstance(value, dict):
        if is_struct(value):
            return as_dict(each(_copied, values_of(value)), names_of(value))
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return each(_copied, value) if is_struct(value) else tuple(map(_copied, value))
    return value
