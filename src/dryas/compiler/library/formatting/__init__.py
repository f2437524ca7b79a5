"""Values as text: `str`, `repr` and `format`, and so f-strings."""
