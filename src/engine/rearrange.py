"""Give the script that follows other addresses, and a collector that runs at other times.

`slots.py` is prepended to this file. The two run before the script's first statement, in a
namespace of their own that holds the names declared below.
"""

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from slots import replace_slots

    LAYOUT = 1
    # The collector's first threshold, or 0 to leave it alone.
    THRESHOLD = 0
    LOADED_BEFORE = {"sys"}


def scatter() -> "Iterator[int]":
    """Numbers that look random and are the same for each layout."""
    state = LAYOUT
    while True:
        state = (state * 6364136223846793005 + 1442695040888963407) % (1 << 64)
        yield state >> 33


def salted_hash(original: "Any") -> object:
    """Built-in types and `None` cannot move, so their hashes are changed in place of their addresses."""
    return (lambda value: hash((LAYOUT, original(value)))) if original.__objclass__ is object else None


def leave_holes() -> None:
    """Free blocks of every size in a shuffled order. Allocators reuse such holes first."""
    numbers = scatter()
    blocks: list[object] = [bytes(size) for size in range(0, 480, 16) for _ in range(40)]
    blocks += [bytes(480 + next(numbers) % 3000) for _ in range(200)]
    blocks += [make() for make in (object, numbers.__next__, lambda: LAYOUT + 0.5) for _ in range(150)]
    blocks.sort(key=lambda block: next(numbers))
    del blocks[::2]
    # The rest stay, as a cycle that the collector is told to leave alone.
    blocks.append(blocks)
    gc.freeze()


replace_slots("__hash__", salted_hash)
for name in set(sys.modules) - LOADED_BEFORE:
    del sys.modules[name]
leave_holes()
gc.collect()
if THRESHOLD:
    gc.set_threshold(THRESHOLD)
