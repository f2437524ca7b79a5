"""The settings of the process on which dates depend."""

from __future__ import annotations

import locale
import time
from typing import Any

from dryas.compiler.library.settings import requirement

_SAMPLE = 2_000_000_000  # a timestamp by which leap seconds would show


def _other_locale(_: Any, __: None) -> str:
    is_plain = locale.setlocale(locale.LC_TIME).partition(".")[0] in ("C", "POSIX")
    return "" if is_plain else "the locale for times is not C"


def _other_zone(_: Any, __: None) -> str:
    local = time.localtime(_SAMPLE)
    is_utc = time.tzname == ("UTC", local.tm_zone) == ("UTC", "UTC")
    return "" if is_utc and local == time.gmtime(_SAMPLE) else "it uses the local time zone"


require_the_c_locale = requirement(_other_locale)
require_local_utc = requirement(_other_zone)
