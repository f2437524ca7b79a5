"""One ordered serialisation of a computation, whose hash tells it from every other.

`digester` walks a graph of objects. `values` and `definitions` say what each object consists of:
all that pickle would save, less only what they name as incidental. `reach` finds what a function
reads outside itself, and `settings` what it gets from the process.
"""
