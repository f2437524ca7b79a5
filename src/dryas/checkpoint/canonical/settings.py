"""The settings of a process that can change what a function returns.

Only those that differ from their defaults count, so it does not matter which libraries are loaded.
"""

import locale
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any

from dryas.checkpoint.canonical.digester import Findings
from dryas.runtime.state.settings import LOCALE_CATEGORIES, ThreadSettings

_PRINTING = {
    "edgeitems": 3, "threshold": 1000, "floatmode": "maxprec", "precision": 8, "suppress": False,
    "linewidth": 75, "nanstr": "nan", "infstr": "inf", "sign": "-", "formatter": None,
    "legacy": False,
}  # fmt: skip
_DECIMAL = {
    "prec": 28, "rounding": "ROUND_HALF_EVEN", "Emin": -999_999, "Emax": 999_999, "capitals": 1,
    "clamp": 0, "traps": ["DivisionByZero", "InvalidOperation", "Overflow"],
}  # fmt: skip


def settings(findings: Findings) -> dict[str, Any]:
    """By what a refusal would call each."""
    found = {name: value for name, value in _unusual() if value}
    if findings.has_bytecode:
        found["the version of Python"] = sys.version_info[:2]
    if findings.reads_environment:
        named = _variables_named(findings.words)
        found |= {f"the environment variable {name}": os.environ[name] for name in named}
    return found


def _variables_named(words: set[Any]) -> list[str]:
    """In full, by a prefix such as `MODEL_`, or as `$NAME` in a longer text."""
    # A shell puts the command's path in `_`, which is also Python's commonest variable.
    texts = {word for word in words if isinstance(word, str)} - {"_"}
    prefixes = tuple(text for text in texts if text.endswith("_"))
    texts.update(re.findall(r"\$\{?(\w+)", " ".join(texts)))
    return sorted(name for name in os.environ if name in texts or name.startswith(prefixes))


def _unusual() -> Iterator[tuple[str, Any]]:
    now = ThreadSettings.here().values
    if context := now.get("decimal"):
        traps = sorted(signal.__name__ for signal, is_on in context["traps"].items() if is_on)
        yield "the decimal context", _changes(context | {"traps": traps}, _DECIMAL)
    if errors := now.get("special"):
        yield "scipy.special.seterr", [k for k in errors if errors[k] == "raise" and k != "memory"]
    if config := now.get("sklearn"):
        usual = {"assume_finite": False, "transform_output": "default"}
        yield "sklearn.set_config", _changes(config, usual)
    # To warn of an error, or not to, changes no result.
    yield "numpy.seterr", {k: how for k, how in now["errors"].items() if how in ("raise", "call")}
    yield "numpy.set_printoptions", _changes(now["printing"], _PRINTING)
    yield "the time zone", (time.timezone or time.altzone) and (time.timezone, time.altzone)
    locales = [locale.setlocale(category) for category in LOCALE_CATEGORIES]
    yield "the locale", set(locales) != {"C"} and locales
    digits = sys.get_int_max_str_digits()
    yield "sys.set_int_max_str_digits", digits != sys.int_info.default_max_str_digits and [digits]


def _changes(now: Any, usual: dict[str, Any]) -> dict[str, Any]:
    return {name: now[name] for name in usual if now[name] != usual[name]}
