"""From the IR to LLVM's assembly, by following the types of one kind of record through it.

Calls are inlined, the library's too, so each copy of a function sees its own types. Where a type
is not yet known, at the top of a loop or in an empty list, the narrowest is assumed. If that proves
wrong it is widened, and the function is lowered again, until a pass changes nothing.
"""
