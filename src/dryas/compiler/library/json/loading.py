"""`json.loads`."""

from __future__ import annotations

import json
from typing import Any

from dryas.compiler.library.json.scanning import LONGEST, room_for, scan
from dryas.compiler.library.json.tape import give_back
from dryas.compiler.library.json.views import value_at
from dryas.compiler.library.text import Bytes, Text
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import bare_error, give_up, pointer, unsupported
from dryas.compiler.registry import bounded, implements
from dryas.compiler.state import WORD


@implements(json.loads)
def loads(s: Text | Bytes, **options: Any) -> Any:
    if options:
        unsupported("it has options")
    text = s if isinstance(s, Text) else _as_text(s)
    return _loaded(text.data, text.size)


def _as_text(data: Bytes) -> Text:
    """A byte order mark or an early zero would make Python choose another encoding."""
    if data.size > 1 and (data.data[0] == 0xEF or not data.data[0] or not data.data[1]):
        give_up("its JSON is not plain UTF-8")
    return data.decode("utf-8", "surrogatepass")


@bounded
def _loaded(source: Any, size: int) -> Any:
    if size >= LONGEST:
        give_up("its JSON is very long")
    text = allocate("u1", room_for(size))
    root = scan(source, size, text)
    give_back(text + (root + WORD))
    if not root:
        raise bare_error(json.JSONDecodeError)
    return value_at(text, pointer("i8", text + root))
