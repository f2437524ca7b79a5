"""HTML and SVG in which all that is not marked as markup is escaped."""

from collections.abc import Iterable
from html import escape


class Markup(str):
    __slots__ = ()


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """A child is text, markup, or an iterable of those. In a keyword, `_` stands for `-`."""
    settings = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(_plain(value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{settings}>{_content(children)}</{name}>")


def _content(child: object) -> str:
    if isinstance(child, Markup):
        return child
    if isinstance(child, Iterable) and not isinstance(child, str):
        return "".join(map(_content, child))
    return escape(_plain(child))


def _plain(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)
