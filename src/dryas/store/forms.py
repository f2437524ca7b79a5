"""A form says, in JSON, which Python values an Arrow array stands for.

It is a scalar type's name; "none", where all values are None; {"list": form}; {"numpy": dtype};
{"array": [dtype, shape of a row]}; or a kind of record with its fields, as in
{"tuple": [["column1", "int"], ["column2", "str"]]}. Any value may also be None.
"""

from typing import Any, TypeAlias

from dryas.columns.arrow import pa

Form: TypeAlias = Any

# A named tuple or a dataclass is an "object", which is read back as a Row.
RECORD_KINDS = ("row", "object", "dict", "tuple")
_SCALARS = {
    "null": "none",
    "boolean": "bool",
    "integer": "int",
    "floating": "float",
    "string": "str",
    "large_string": "str",
    "binary": "bytes",
    "large_binary": "bytes",
    "date": "date",
    "time": "time",
    "timestamp": "datetime",
    "duration": "timedelta",
    "decimal": "Decimal",
}


class UnfitError(Exception):
    """Arrow cannot hold these values, or would not give them back unchanged."""


def kind_of(form: Form) -> tuple[str, Any]:
    return (form, None) if isinstance(form, str) else next(iter(form.items()))


def form_of_type(arrow_type: Any) -> Form:
    for test, name in _SCALARS.items():
        if getattr(pa.types, f"is_{test}")(arrow_type):
            return name
    if pa.types.is_dictionary(arrow_type):
        return form_of_type(arrow_type.value_type)
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        return {"list": form_of_type(arrow_type.value_type)}
    if pa.types.is_struct(arrow_type):
        return {"dict": [[each.name, form_of_type(each.type)] for each in arrow_type]}
    return f"Arrow's {arrow_type}"


def merged(a: Form, b: Form) -> Form:
    if a == b or "none" in (a, b):
        return b if a == "none" else a
    (kind, own), (other_kind, other) = kind_of(a), kind_of(b)
    if kind == other_kind == "list":
        return {"list": merged(own, other)}
    if kind == other_kind and kind in RECORD_KINDS and list(dict(own)) == list(dict(other)):
        return {kind: [[name, merged(x, y)] for (name, x), (_, y) in zip(own, other, strict=True)]}
    raise UnfitError(f"both {describe(a)} and {describe(b)} in one place")


def kinds_within(form: Form) -> set[str]:
    """Of its fields and items, at any depth."""
    kind, inner = kind_of(form)
    parts = [inner] if kind == "list" else dict(inner).values() if kind in RECORD_KINDS else []
    return {each for part in parts for each in (kind_of(part)[0], *kinds_within(part))}


def describe(form: Form | None) -> str:
    kind, inner = kind_of("object of any type" if form is None else form)
    if kind == "tuple":
        return f"tuple[{', '.join(describe(field) for _, field in inner)}]"
    if kind in RECORD_KINDS:
        fields = ", ".join(f"{name}: {describe(field)}" for name, field in inner)
        return f"{'dict' if kind == 'dict' else 'Row'}({fields})"
    if kind == "array":
        return f"ndarray({inner[0]}, {' × '.join(map(str, ['n', *inner[1]]))})"
    return f"list[{describe(inner)}]" if kind == "list" else f"numpy.{inner}" if inner else kind
