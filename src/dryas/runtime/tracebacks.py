"""Carries a traceback to another process, where it shows what it would have shown at home.

A frame cannot be pickled, so a stand-in raises at the same place in the same file. Tools find its
source by its function's names and first line, and the failing expression by its columns, so all of
those travel. tblib's own stand-ins keep only the line, and IPython then points at another one.
"""

import ast
from itertools import islice
from types import CodeType, TracebackType
from typing import Any, NamedTuple, cast


class Frame(NamedTuple):
    file: str
    name: str
    qualified_name: str
    first_line: int  # of its function
    line: int
    span: tuple[Any, ...] | None  # the last line, and the first and last columns
    module: dict[str, Any]


def frames_of(traceback: TracebackType | None) -> list[Frame]:
    frames = []
    while traceback is not None:
        code, names = traceback.tb_frame.f_code, traceback.tb_frame.f_globals
        # There is a position for each two bytes of code.
        positions = islice(code.co_positions(), max(0, traceback.tb_lasti) // 2, None)
        line, *span = next(positions, [None])
        frames.append(
            Frame(
                *(code.co_filename, code.co_name, code.co_qualname, code.co_firstlineno),
                traceback.tb_lineno or code.co_firstlineno,
                tuple(span) if line == traceback.tb_lineno and None not in span else None,
                {key: names[key] for key in ("__name__", "__file__") if key in names},
            )
        )
        traceback = traceback.tb_next
    return frames


def traceback_of(frames: list[Frame]) -> TracebackType | None:
    traceback = None
    for frame in reversed(frames):
        try:
            eval(_failing_code(frame), dict(frame.module))
        except NameError as error:
            own = cast(Any, error.__traceback__).tb_next
            own.tb_next, traceback = traceback, own
    return traceback


def _failing_code(frame: Frame) -> CodeType:
    first_line = min(frame.first_line, frame.line)
    last_line, start, end = frame.span or (frame.line, -1, -1)
    line, last_line = frame.line - first_line + 1, last_line - first_line + 1
    place = {"lineno": line, "end_lineno": last_line, "col_offset": start, "end_col_offset": end}
    code = compile(
        ast.Expression(ast.Name("no such name", ast.Load(), **place)), frame.file, "eval"
    )
    return code.replace(
        co_name=frame.name, co_qualname=frame.qualified_name, co_firstlineno=first_line
    )
