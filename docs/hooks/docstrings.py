"""Adapts what Griffe reads from the source, for the reference."""

import re

from griffe import Extension


class ForTheReference(Extension):
    def on_alias_instance(self, *, alias, **_):
        """A name that is imported only for type checkers is one that loads on first use."""
        alias.runtime = True

    def on_instance(self, *, obj, **_):
        """A docstring's examples are shown as code."""
        if obj.docstring:
            obj.docstring.value = re.sub(
                r">>> .*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value
            )
