"""One way to divide text into rows and cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

WHITESPACE = " "  # as a delimiter: any run of spaces and tabs
OFTEN_UNQUOTED = ("\t", "|")  # between these, many programs write quotes as plain text


class Line(NamedTuple):
    """A row, and the line of the file on which it ends."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    comment: str | None = None
    quote: str | None = '"'
    escape: str | None = None
    escapes_bare_values: bool = True  # Spark and R escape only inside quotes

    @property
    def borders(self) -> str:
        """The characters at which a value ends."""
        return "\r\n \t" if self.delimiter == WHITESPACE else f"\r\n{self.delimiter}"

    @property
    def quoted_value(self) -> str:
        """A pattern. It also matches a value that is never `closed`, and any text `after` one."""
        if self.quote is None:
            return "(?!)(?P<closed>)(?P<after>)"
        quote, inside = re.escape(self.quote), f"[^{re.escape(self.borders)}]"
        escape = re.escape(self.escape or "")
        plain, pair = f"[^{quote}{escape}]*+", quote * 2 + (rf"|{escape}[\s\S]" if escape else "")
        start = f"{quote}(?<!{inside}{quote})"
        return f"{start}{plain}(?:(?:{pair}){plain})*+(?P<closed>{quote})?(?P<after>{inside}*)"

    def quoted_values(self, text: str) -> Iterator[re.Match[str]]:
        if self.quote is None or self.quote not in text:
            return iter(())
        comments = rf"(?<![^\r\n]){re.escape(self.comment)}[^\r\n]*|" if self.comment else ""
        matches = re.finditer(comments + self.quoted_value, text)
        return (match for match in matches if match["after"] is not None)

    def open_value(self, text: str) -> re.Match[str] | None:
        """The one that the text ends in, if any."""
        return next((v for v in deque(self.quoted_values(text), 1) if not v["closed"]), None)

    def with_escapes_doubled(self, text: str) -> str:
        """Those that escape nothing, as in `C:\\data`, since a parser would drop them."""
        if not self.escape or text.count(self.escape) == text.count(
            self.escape + (self.quote or "\n")
        ):
            return text
        escape = re.escape(self.escape)
        if not self.escapes_bare_values:
            kept = f"{self.quoted_value}|{escape}{re.escape(self.quote or '')}"
            text = re.sub(f"({kept})|(?P<bare>{escape})", r"\1\g<bare>\g<bare>", text)
        special = re.escape(self.escape + self.borders + (self.quote or ""))
        return re.sub(f"({escape}[{special}])|({escape})", r"\1\2\2", text)

    def rows(self, blocks: Iterable[str], skipped: int = 0) -> Iterator[Line]:
        """Those that are neither blank nor comments, with their cells stripped."""
        blocks = map(self.with_escapes_doubled, blocks)
        lines = (line for block in blocks for line in io.StringIO(block, newline=""))
        if self.comment:
            lines = ("" if line.startswith(self.comment) else line for line in lines)
        if self.delimiter == WHITESPACE:
            lines = (line.replace("\t", " ").strip() for line in lines)
        csv.field_size_limit(2**31 - 1)  # the blocks have a limit already
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.delimiter == WHITESPACE,
        )
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield Line(skipped + reader.line_num, cells)
