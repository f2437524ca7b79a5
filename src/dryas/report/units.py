"""Quantities as a reader would say them."""


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
    return f"{seconds:.3g} s" if seconds >= 0.9995 or not seconds else f"{1e3 * seconds:.3g} ms"


def size(nbytes: float) -> str:
    for unit in "bytes", "kB", "MB", "GB":
        if nbytes < 999.5:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:.3g} TB"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
