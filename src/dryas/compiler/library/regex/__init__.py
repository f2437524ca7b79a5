"""`re`. Each pattern becomes machine code of its own, which backtracks in the order that `re` does.

`syntax` reads a pattern, `analysis` finds where it can skip ahead or need not backtrack, and
`matcher` writes its code. `functions` and `matches` are what the user's code calls.
"""
