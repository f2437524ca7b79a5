"""What any rank can work out for itself: who is next in a tree, and how large a message may be."""

FAN_OUT = 4
_LARGEST_PIECE = 64 << 20  # bytes


def home(partition: int, ranks: int) -> int:
    return partition % ranks


def children(rank: int, ranks: int, root: int = 0) -> list[int]:
    """To whom a rank passes on what comes from the root.

    MPI's own broadcast would not do. Every rank must join it, in the same order and knowing the
    root, and none can be called off; here a rank hears of one as of any other message.
    """
    first = (rank - root) % ranks * FAN_OUT + 1
    return [(root + child) % ranks for child in range(first, min(first + FAN_OUT, ranks))]


def piece_size(memory: int) -> int:
    """The bytes of values in one message, unless one value alone is larger."""
    return min(memory // 16, _LARGEST_PIECE)
