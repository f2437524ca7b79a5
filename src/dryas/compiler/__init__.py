"""Compiles a user's function to machine code that gives CPython's answers, or else gives up.

`bytecode` reads a function into the `ir`. `lowering` follows the types of the data through that,
and writes LLVM's assembly; what it knows of Python's builtins is in `library`. A `program` runs the
result on a column, and names the records that Python must run instead.
"""
