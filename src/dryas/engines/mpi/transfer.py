"""One rank's part in a move of held partitions.

A rank has one piece on its way at a time, and shelves each piece that it gets before it takes the
next. MPI leaves a large message with its sender until then, so no rank is flooded.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from dryas.engines.mpi.layout import children, home, piece_size
from dryas.engines.mpi.messages import Moved, Order, Part, Piece, Route, Shuffle, Spread
from dryas.engines.mpi.rank import Rank
from dryas.engines.mpi.shelf import packed
from dryas.errors import TaskError
from dryas.runtime.holding.parcel import Parcel
from dryas.runtime.holding.slot import Slot
from dryas.runtime.shipping import Packed
from dryas.system.sizeof import weigh

_Sendings: TypeAlias = Iterator[tuple[int, Piece]]  # each is packed only when its turn comes


class Transfer:
    def __init__(self, rank: Rank, order: Order) -> None:
        self._rank, self._order = rank, order
        self._outbox: deque[_Sendings] = deque()
        self._senders: int | None = None  # until that is known
        self._senders_done = self._spilled = 0
        self._failure: Packed | None = None
        match order.action:
            case Spread(holding, owners):
                own = [(holding, partition) for partition in rank.shelf.table(holding).own]
                self._senders = owners - bool(own)
                if own:
                    self._spread(rank.number, own, ends=True)
            case Shuffle(holding, owners, consumers):
                homes = min(consumers, rank.ranks)
                self._senders = owners if rank.number < homes else 0
                if rank.shelf.table(holding).own:
                    self._outbox.append(self._shares(holding, homes))

    def follow(self, route: Route) -> None:
        self._senders, me = route.senders, self._rank.number
        for receiver in sorted(route.sends, key=self._turn_of):
            self._outbox.append(self._sendings([receiver], me, self._held(route.sends[receiver])))

    def take(self, piece: Piece) -> None:
        shelf, action = self._rank.shelf, self._order.action
        self._senders_done += piece.is_last
        if isinstance(action, Shuffle):
            if piece.parts:
                self._admit(shelf.table(action.holding).receive(piece.parts))
            return
        for holding, partition, value in piece.parts:
            slot = shelf.table(holding).copies[partition] = Slot(parcel=Parcel(tuple(value.frames)))
            self._admit(slot)
        if isinstance(action, Spread):
            self._spread(piece.origin, [part[:2] for part in piece.parts], ends=piece.is_last)

    def send_next(self) -> bool:
        """Whether there was anything that it could do."""
        if not self._outbox or self._rank.post.is_sending:
            return False
        if (sending := next(self._outbox[0], None)) is None:
            self._outbox.popleft()
        elif sending[0] == self._rank.number:
            self.take(sending[1])
        else:
            self._rank.post.send(*sending)
        return True

    def report(self) -> Moved | None:
        """None until this rank has done its part, or has failed."""
        if not self._failure and (self._outbox or self._senders_done != self._senders):
            return None
        return Moved(self._order.serial, self._spilled, self._failure)

    def _admit(self, part: Any) -> None:
        try:
            self._spilled += self._rank.shelf.admit(part, self._order.memory)
        except Exception as error:  # such as a full disk
            self._failure = Packed.of(TaskError(error))

    def _spread(self, origin: int, keys: list[tuple[int, int]], *, ends: bool) -> None:
        if receivers := children(self._rank.number, self._rank.ranks, origin):
            self._outbox.append(self._sendings(receivers, origin, self._held(keys), ends=ends))

    def _held(self, keys: list[tuple[int, int]]) -> Iterator[Part]:
        for holding, partition in keys:
            yield holding, partition, packed(self._rank.shelf.table(holding).slot(partition))

    def _shares(self, holding: int, homes: int) -> _Sendings:
        """Every home gets a last piece, if only an empty one, since it cannot know what is due."""
        me, own = self._rank.number, self._rank.shelf.table(holding).own
        due = defaultdict(list)
        for producer in own:
            for consumer in own[producer]:
                due[home(consumer, self._rank.ranks)].append((consumer, producer))
        for receiver in sorted(set(range(homes)) - {me}, key=self._turn_of):
            parts = ((to, of, packed(own[of][to])) for to, of in due.pop(receiver, ()))
            yield from self._sendings([receiver], me, parts)
        staying = [(to, of, own[of][to]) for to, of in due[me]]
        own.clear()  # which makes room for those
        if me < homes:
            parts = ((to, of, s.value() if s.is_live else packed(s)) for to, of, s in staying)
            yield from self._sendings([me], me, parts)

    def _sendings(
        self, receivers: Sequence[int], origin: int, parts: Iterable[Part], *, ends: bool = True
    ) -> _Sendings:
        for some, is_last in _in_pieces(parts, piece_size(self._order.memory)):
            piece = Piece(self._order.serial, origin, some, is_last and ends)
            for receiver in receivers:
                yield receiver, piece

    def _turn_of(self, receiver: int) -> int:
        """Each rank begins with its own neighbour, so that they do not all send to one."""
        return (receiver - self._rank.number) % self._rank.ranks


def _in_pieces(parts: Iterable[Part], size: int) -> Iterator[tuple[list[Part], bool]]:
    """Each with whether it is the last."""
    some: list[Part] = []
    total = 0
    for part in parts:
        weight = weigh(part[2])
        if some and total + weight > size:
            yield some, False
            some, total = [], 0
        some.append(part)
        total += weight
    yield some, True
