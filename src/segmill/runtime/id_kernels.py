"""The compiled loops behind hashing, splitting and numbering ids."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from segmill.runtime.compiling import inlined, kernel

Bytes = NDArray[np.uint8]
Codes = NDArray[np.int32]
Longs = NDArray[np.int64]
_MOST_DIGITS = 19
_BLANKS = sum(1 << byte for byte in b" \t\r\n")


@inlined
def mixed(number: Any) -> Any:
    """SplitMix64."""
    bits = np.uint64(number) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def mix_all(numbers: Longs, hashes: NDArray[np.uint64]) -> None:
    for row in range(len(numbers)):
        hashes[row] = mixed(numbers[row])


@intrinsic
def _load_word(_: Any, data: Any, start: Any) -> Any:
    """Eight bytes as a big-endian number, on the little-endian processors that numba supports."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        word = context.get_value_type(numba.uint64).as_pointer()
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), word)
        return builder.bswap(builder.load(address, align=1))

    return numba.uint64(data, numba.int64), generate


@inlined
def _word(data: Bytes, start: int, end: int) -> Any:
    """The eight bytes from `start`, with zeros from `end` on. Words sort as their texts do."""
    if end - start >= 8:
        return _load_word(data, start)  # type: ignore[call-arg]
    if end <= start:
        return np.uint64(0)
    if end >= 8:
        return _load_word(data, end - 8) << np.uint64(8 * (8 - end + start))  # type: ignore[call-arg]
    word = np.uint64(0)
    for index in range(start, end):
        word |= np.uint64(data[index]) << np.uint64(56 - 8 * (index - start))
    return word


@kernel
def has_text(data: Bytes, ends: Codes, results: NDArray[np.bool_]) -> None:
    """Whether each text has anything but spaces, tabs and line ends."""
    for row in range(len(results)):
        index, end = ends[row], ends[row + 1]
        while index < end and data[index] <= ord(" ") and _BLANKS >> data[index] & 1:
            index += 1
        results[row] = index < end


@kernel
def fold_bytes(data: Bytes, ends: Codes, hashes: NDArray[np.uint64]) -> None:
    """FNV-1a of each text."""
    for row in range(len(hashes)):
        folded = np.uint64(0xCBF29CE484222325)
        for byte in data[ends[row] : ends[row + 1]]:
            folded = (folded ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        hashes[row] = folded


@kernel
def text_keys(data: Bytes, ends: Codes, keys: Longs) -> None:
    """The number that a text spells without leading zeros, or else a hash of the text."""
    for row in range(len(keys)):
        start, end = ends[row], ends[row + 1]
        is_negative = end - start > 1 and data[start] == ord("-")
        first, number = start + is_negative, np.uint64(0)
        is_number = 0 < end - first <= _MOST_DIGITS and (
            data[first] != ord("0") or end - start == 1
        )
        index = first
        while is_number and index < end:
            digit = np.uint64(data[np.uint64(index)]) - np.uint64(ord("0"))
            number = number * np.uint64(10) + digit
            is_number, index = digit < np.uint64(10), index + 1
        if is_number and number < np.uint64(2**63):
            keys[row] = -np.int64(number) if is_negative else np.int64(number)
            continue
        folded = mixed(end - start)
        for index in range(start, end, 8):
            folded = mixed(folded ^ _word(data, index, end))
        keys[row] = np.int64(folded)


@kernel
def rank_numbers(boundaries: Longs, numbers: Longs, ranks: Codes) -> None:
    """How many of the sorted boundaries are at most each number.

    A block of rows takes each step of the binary search together, so no step waits for the last.
    """
    ranks[:] = 0
    for block in range(0, len(numbers), 1024):
        size = len(boundaries) + 1
        while size > 1:
            half = size // 2
            for row in range(np.uint64(block), np.uint64(min(block + 1024, len(numbers)))):
                ranks[row] += half * (boundaries[np.uint32(ranks[row] + half - 1)] <= numbers[row])
            size -= half


@kernel
def text_prefixes(data: Bytes, ends: Codes, shared: Bytes, prefixes: Longs) -> None:
    """A number for each text that never falls as the texts rise: its eight bytes after `shared`."""
    for row in range(len(prefixes)):
        start, end = ends[row], ends[row + 1]
        prefix = _word(data, start + len(shared), end)
        for index in range(0, len(shared), 8):
            own = _word(data, start + index, min(end, start + len(shared)))
            other = _word(shared, index, len(shared))
            if own != other:
                prefix = np.uint64(0) if own < other else np.uint64(2**64 - 1)
                break
        prefixes[row] = np.int64(prefix ^ np.uint64(2**63))


@kernel
def code_dense_numbers(
    numbers: Longs, lowest: int, slots: Codes, codes: Codes, found: Longs
) -> int:
    """Count the distinct numbers, and list them in order in `found`, which has a spare place.

    `slots` has a zero for every number in their range.
    """
    for number in numbers:
        slots[np.uint64(number - lowest)] = 1
    count = 0
    for slot in range(len(slots)):
        found[count], is_present, slots[slot] = lowest + slot, slots[slot], count
        count += is_present
    for row in range(len(numbers)):
        codes[row] = slots[np.uint64(numbers[row] - lowest)]
    return count


@inlined
def _slot_of(key: int, keys: Longs, slots: Codes) -> Any:
    """The slot that holds a key's place in `keys`, or else a free one, by linear probing.

    `slots` has -1 in more places than there are keys, and its length is a power of two.
    """
    mask = np.uint64(len(slots) - 1)
    slot = mixed(key) & mask
    while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def code_keys(keys: Longs, slots: Codes, codes: Codes, firsts: Codes) -> int:
    """Number the keys as they first appear, note those rows, and count them. It spoils `keys`."""
    count = 0
    for row in range(len(keys)):
        slot = _slot_of(keys[row], keys, slots)
        if slots[slot] < 0:
            slots[slot], keys[count], firsts[count] = count, keys[row], row
            count += 1
        codes[row] = slots[slot]
    return count


@kernel
def are_coded(data: Bytes, ends: Codes, known: Bytes, known_ends: Codes, codes: Codes) -> bool:
    """Whether each text equals the known one that its code stands for."""
    differences = np.uint64(0)
    for row in range(len(codes)):
        start, end, code = np.int64(ends[row]), np.int64(ends[row + 1]), np.int64(codes[row])
        other, other_end = np.int64(known_ends[code]), np.int64(known_ends[code + 1])
        differences |= np.uint64((end - start) ^ (other_end - other))
        for at in range(0, end - start, 8):
            differences |= _word(data, start + at, end) ^ _word(known, other + at, other_end)
    return not differences


@kernel
def find_keys(known: Longs, keys: Longs, slots: Codes, places: Longs) -> None:
    """Each key's place among the known ones, or -1."""
    for place in range(len(known)):
        slots[_slot_of(known[place], known, slots)] = place
    following = 0
    for row in range(len(keys)):
        # Both lists often run in the same order.
        if following == len(known) or known[np.uint64(following)] != keys[row]:
            places[row] = slots[_slot_of(keys[row], known, slots)]
        else:
            places[row] = following
        following = places[row] + 1 if places[row] >= 0 else following
