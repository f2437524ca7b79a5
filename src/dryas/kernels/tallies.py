"""Inner loops of groupings and joins: numbering, finding and sorting keys, text, and exact sums.

Text is Arrow's: string i is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.unaligned import breaks_at

Integers: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LEADING_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_DIGIT_BITS = 9  # with more, the places being written to no longer fit the first cache
_LETTER, _SPACE, _MAYBE_SPACE = 0, 1, 2
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[[*range(9, 14), *range(28, 33)]] = _SPACE
_CLASSES[[0xC2, 0xE1, 0xE2, 0xE3]] = _MAYBE_SPACE  # these begin all the other spaces


@kernel
def number_integers(labels: Integers, least: int, span: int) -> tuple[Integers, Integers]:
    """Each row's number, and each number's first row. Labels lie in [least, least + span)."""
    numbers = np.full(span, -1, np.int32)
    codes, firsts = np.empty(len(labels), np.int64), np.empty(min(span, len(labels)), np.int64)
    count = 0
    for row in range(len(labels)):
        slot = np.uint64(labels[row] - least)
        if numbers[slot] < 0:
            numbers[slot], firsts[count] = count, row
            count += 1
        codes[row] = numbers[slot]
    return codes, firsts[:count]


@kernel
def number_sparse_integers(labels: Integers, bits: int) -> tuple[Integers, Integers]:
    """The same for any labels, in a table of 2**bits slots; no firsts if that gets half full."""
    slots, mask = np.full(1 << bits, -1, np.int32), np.uint64((1 << bits) - 1)
    codes, firsts = np.empty(len(labels), np.int64), np.empty(len(slots) // 2, np.int64)
    known = np.empty(len(firsts), np.int64)
    count = 0
    for row in range(len(labels)):
        simd.prefetch(slots, np.int64(_home(labels[min(row + 16, len(labels) - 1)]) & mask))
        slot = _home(labels[row]) & mask
        while slots[slot] >= 0 and known[slots[slot]] != labels[row]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            if count == len(firsts):
                return codes, firsts[:0]
            slots[slot], firsts[count], known[count] = count, row, labels[row]
            count += 1
        codes[row] = slots[slot]
    return codes, firsts[:count]


@kernel
def number_strings(offsets: Integers, words: Any, bits: int) -> tuple[Integers, Integers]:
    """The same for strings.

    `words[i]` is the eight bytes from byte i on, so that most strings compare as two integers.
    """
    slots = np.full(1 << bits, -1, np.int32)
    codes, firsts = np.empty(len(offsets) - 1, np.int64), np.empty(len(slots) // 2, np.int64)
    known = np.empty((len(firsts), 3), np.uint64)  # by number: the first two words, the length
    count = 0
    for row in range(len(codes)):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        head = _word(words, start, length)
        neck = _word(words, start + min(length, 8), max(length - 8, 0))
        hashed = head * _GOLDEN + neck
        for at in range(16, length, 8):
            hashed = (hashed ^ hashed >> np.uint64(29)) * _GOLDEN
            hashed += _word(words, start + at, length - at)
        slot = (hashed ^ hashed >> np.uint64(32)) * _GOLDEN >> np.uint64(64 - bits)
        while slots[slot] >= 0:
            code = np.uint64(slots[slot])
            is_alike = (known[code, 0] == head) & (known[code, 1] == neck)
            if is_alike & (known[code, 2] == np.uint64(length)) and (
                length <= 16 or _same_tails(words, start + 8, offsets[firsts[code]] + 8, length - 8)
            ):
                break
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        if slots[slot] < 0:
            if count == len(firsts):
                return codes, firsts[:0]
            slots[slot], firsts[count] = count, row
            known[count, 0], known[count, 1], known[count, 2] = head, neck, np.uint64(length)
            count += 1
        codes[row] = slots[slot]
    return codes, firsts[:count]


@kernel
def digest_strings(offsets: Integers, words: Any) -> Integers:
    digests = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(digests)):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        digest = np.uint64(length)
        for at in range(0, length, 8):
            digest = (digest ^ digest >> np.uint64(29)) * _GOLDEN
            digest += _word(words, start + at, length - at)
        digests[row] = digest
    return digests


@subroutine
def _word(words: Any, start: int, length: int) -> Any:
    return words[np.uint64(start)] & _LEADING_BYTES[np.uint64(min(length, 8))]


@subroutine
def _same_tails(words: Any, a: int, b: int, length: int) -> bool:
    at = 8
    while at < length and _word(words, a + at, length - at) == _word(words, b + at, length - at):
        at += 8
    return at >= length


@kernel
def split_words(offsets: Integers, data: Bytes) -> tuple[Integers, Integers, Bytes]:
    """`str.split()`: where each string's words start among all the words, and those as text."""
    starts = np.zeros(len(offsets), np.int64)
    ends, letters = np.empty(len(data) // 2 + len(offsets) + 1, np.int64), np.empty_like(data)
    ends[0] = 0
    one = np.uint64(1)
    count, size = one, np.uint64(0)
    for row in range(len(offsets) - 1):
        at, stop, in_word = np.uint64(offsets[row]), np.uint64(offsets[row + 1]), False
        while at < stop:
            byte = data[at]
            kind = _CLASSES[byte]
            if kind == _MAYBE_SPACE:
                rest = _rest_of_space(data, at)
                at += np.uint64(rest)
                kind = np.uint8(_SPACE if rest else _LETTER)
            is_letter = kind != _SPACE
            # Every byte is stored, and only the counts depend on it: word ends defeat prediction.
            letters[size], ends[count] = byte, size
            size += np.uint64(is_letter)
            count += np.uint64(in_word > is_letter)
            at, in_word = at + one, is_letter
        ends[count] = size
        count += np.uint64(in_word)
        starts[row + 1] = count - one
    return starts, ends[:count], letters[:size]


@subroutine
def _rest_of_space(data: Bytes, at: Any) -> int:
    """The bytes that follow this one in its character, if that is a space; and otherwise 0."""
    first, second = np.int64(data[at]), np.int64(data[np.int64(at) + 1])
    if first == 0xC2:
        return 1 if second in (0x85, 0xA0) else 0
    point = (first & 15) << 12 | (second & 63) << 6 | np.int64(data[np.int64(at) + 2]) & 63
    others = (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
    return 2 if 0x2000 <= point <= 0x200A or point in others else 0


@kernel
def crc32_of_strings(offsets: Integers, data: Bytes) -> NDArray[np.uint64]:
    table = np.arange(256).astype(np.uint32)
    for entry in range(256):
        for _ in range(8):
            table[entry] = table[entry] >> 1 ^ (table[entry] & 1) * 0xEDB88320
    checksums = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(checksums)):
        state = 0xFFFFFFFF
        for byte in data[offsets[row] : offsets[row + 1]]:
            state = state >> 8 ^ table[(state ^ byte) & 255]
        checksums[row] = state ^ 0xFFFFFFFF
    return checksums


@kernel
def three_term_sums(values: Any, codes: Integers, groups: int, anchor: float, step: float) -> Any:
    """(groups, 3): each sum on three ever finer grids; no rows if a value needs a fourth."""
    terms = np.zeros((groups, 3))
    second, third = anchor * step, anchor * step * step
    is_exact = True
    for row in range(len(values)):
        group, rest = np.uint64(codes[row]), values[row]
        high = (rest + anchor) - anchor
        rest -= high
        middle = (rest + second) - second
        rest -= middle
        low = (rest + third) - third
        terms[group, 0] += high
        terms[group, 1] += middle
        terms[group, 2] += low
        is_exact &= rest == low
    return terms if is_exact else terms[:0]


@kernel
def hash_table(keys: Integers) -> Integers:
    """(slots, 2): a key and its position, for `look_up`. The keys are distinct."""
    bits = 4
    while 1 << bits < 3 * len(keys) // 2:
        bits += 1
    table = np.full((1 << bits, 2), -1, np.int64)
    cells, mask = table.reshape(-1), np.uint64(len(table) - 1)
    for position in range(len(keys)):
        simd.prefetch(cells, 2 * np.int64(_home(keys[min(position + 16, len(keys) - 1)]) & mask))
        slot = _slot_of(table, keys[position])
        table[slot, 0], table[slot, 1] = keys[position], position
    return table


@kernel
def look_up(table: Integers, wanted: Integers) -> Integers:
    """Each key's position, or −1."""
    positions = np.empty(len(wanted), np.int64)
    mask = np.uint64(len(table) - 1)
    # Without a branch between them, many of these loads wait for memory at once.
    for row in range(len(wanted)):
        slot = _home(wanted[row]) & mask
        positions[row] = table[slot, 1] | -2 * np.int64(table[slot, 0] != wanted[row])
        if row & 255 == 255 or row == len(wanted) - 1:
            for earlier in range(row & ~255, row + 1):
                if positions[earlier] < 0:
                    positions[earlier] = table[_slot_of(table, wanted[earlier]), 1]
    return positions


@kernel
def line_offsets(data: Bytes) -> Integers:
    """Zero, and the place after each line feed."""
    whole = len(data) & -64
    count = 1 + int(np.count_nonzero(data[whole:] == 10))
    for at in range(0, whole, 64):
        count += simd.count_bits(breaks_at(data, at))
    offsets, count = np.zeros(count, np.int64), 1
    for at in range(0, whole, 64):
        bits = breaks_at(data, at)
        while bits:
            offsets[count], count = at + simd.lowest_bit(bits) + 1, count + 1
            bits &= bits - 1
    for at in range(whole, len(data)):
        if data[at] == 10:
            offsets[count], count = at + 1, count + 1
    return offsets


@kernel
def sieve_of(keys: Integers) -> NDArray[np.uint8]:
    """A bit for each key's hash, among at least 16 for each. It stays in a core's own cache."""
    size = 64
    while size < 2 * len(keys):
        size *= 2
    sieve = np.zeros(size, np.uint8)
    for key in keys:
        byte, bit = _place_in(sieve, key)
        sieve[byte] |= np.uint64(1) << bit
    return sieve


@kernel
def sifted(sieve: NDArray[np.uint8], wanted: Integers) -> Integers:
    """The rows whose keys may be there."""
    rows, count = np.empty(len(wanted), np.int64), np.uint64(0)
    for row in range(len(wanted)):
        byte, bit = _place_in(sieve, wanted[row])
        rows[count] = row
        count += sieve[byte] >> bit & np.uint64(1)
    return rows[:count]


@subroutine
def _place_in(sieve: NDArray[np.uint8], key: int) -> Any:
    bits = _home(key)
    return bits >> np.uint64(3) & np.uint64(len(sieve) - 1), bits & np.uint64(7)


@subroutine
def _home(key: int) -> Any:
    bits = np.uint64(key) * _GOLDEN
    return (bits ^ bits >> np.uint64(32)) * _GOLDEN >> np.uint64(24)


@subroutine
def _slot_of(table: Integers, key: int) -> Any:
    """The key's own, or else the free one where it would go."""
    mask = np.uint64(len(table) - 1)
    slot = _home(key) & mask
    while table[slot, 1] >= 0 and table[slot, 0] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def radix_sort(values: NDArray[Any], low_bit: int, high_bit: int) -> NDArray[Any]:
    """Stable, by those bits of unsigned integers, lowest digit first. It overwrites `values`."""
    mask, spare = np.uint64((1 << _DIGIT_BITS) - 1), np.empty_like(values)
    for bit in range(low_bit, high_bit, _DIGIT_BITS):
        shift, counts = np.uint64(bit), np.zeros(1 << _DIGIT_BITS, np.uint64)
        for value in values:
            counts[value >> shift & mask] += np.uint64(1)
        free = np.cumsum(counts) - counts
        for value in values:
            digit = value >> shift & mask
            spare[free[digit]] = value
            free[digit] += np.uint64(1)
        values, spare = spare, values
    return values


@kernel
def count_distinct_strings(spans: Integers, offsets: Integers, words: Any) -> Integers:
    """Among the strings from each of `spans` to the next."""
    counts = np.zeros(len(spans) - 1, np.int64)
    slots = np.empty(4 * np.diff(spans).max(), np.int32)
    for span in range(len(counts)):
        own = offsets[spans[span] : spans[span + 1] + 1]
        digests, size = digest_strings(own, words), 2
        while size < 2 * len(digests):
            size *= 2
        slots[:size], mask = -1, np.uint64(size - 1)
        # The first string of each slot gets it, with no branch. Only the others need a search.
        others, count = np.empty(len(digests), np.int32), np.uint64(0)
        for row in range(len(digests)):
            slot = _home(digests[row]) & mask
            holder, others[count] = slots[slot], row
            slots[slot] = holder + (holder >> 31 & row + 1)
            count += np.uint64(holder >= 0)
        counts[span] = len(digests) - np.int64(count)
        for row in others[:count]:
            slot, length = _home(digests[row]) & mask, own[row + 1] - own[row]
            while slots[slot] >= 0:
                other = slots[slot]
                # With equal lengths and tails, equal digests mean equal first words too.
                is_alike = digests[other] == digests[row] and own[other + 1] - own[other] == length
                if is_alike and _same_tails(words, own[other], own[row], length):
                    break
                slot = (slot + np.uint64(1)) & mask
            if slots[slot] < 0:
                slots[slot] = row
                counts[span] += 1
    return counts


@kernel
def count_codes(codes: Integers, count: int) -> Integers:
    counts = np.zeros(count, np.int64)
    for code in codes:
        counts[np.uint64(code)] += 1
    return counts
