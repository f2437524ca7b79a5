"""`json`. One pass checks the whole text and leaves a tape; a value is made only when it is used.

`scanning` writes the `tape`, `members` finds keys in it, and `views` stand for its dicts and lists.
"""
