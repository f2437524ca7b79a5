"""The words that running code shares with Python. Each thread has its own."""

from enum import IntEnum, auto

WORD = 8  # bytes; each part of a value takes one


class State(IntEnum):
    """The first of them. Captured values and the cursors of the output come after."""

    TOP = 0  # of the arena, where the next object goes
    LIMIT = auto()  # of the arena
    BOTTOM = auto()  # of the arena, to which TOP returns for each record
    WRITABLE = auto()  # below this is the record itself
    FUEL = auto()  # recursive calls that are left before the next look at the clock
    DEEPEST = auto()  # the most calls that Python would allow inside one another
    FLOOR = auto()  # of the thread's stack
    EPOCH = auto()  # it changes whenever the arena is emptied
    DEADLINE = auto()  # when Python is next asked whether to go on
    SERVICE = auto()  # the Python function that is asked
    ROW = auto()  # the record that is being worked on
    STOP = auto()  # the row at which to stop
    FULL = auto()  # the stream of output that needs more room, if any
    WANTED = auto()  # the bytes that it needs
    NURSERY = auto()  # the part of the arena where strings have room to grow
    NURSERY_USED = auto()
    NURSERY_SIZE = auto()
    INDEXED = auto()  # the latest note, in the arena, of where a string's characters are
