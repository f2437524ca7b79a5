"""Words for the commands' summaries."""

import sys


def say(*lines: str) -> None:
    """On standard error, since standard output is for results."""
    print(*lines, sep="\n", file=sys.stderr)


def say_written(*paths: str | None) -> None:
    if written := [path for path in paths if path is not None]:
        say(f"wrote {', '.join(written)}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
