"""Gives the script that follows other addresses, and a collector that runs at other times."""

import gc
import sys

from .slots import replace_slots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import WrapperDescriptorType

# From Python 3.12 on, the hash of `None` is this constant. Before, it comes from an address.
LATER_HASH_OF_NONE = 0xFCA86420


def scatter(layout: int) -> "Iterator[int]":
    """Numbers that look random and are the same for each layout."""
    state = layout
    while True:
        state = (state * 6364136223846793005 + 1442695040888963407) % (1 << 64)
        yield state >> 33


def salted_hash(layout: int, original: "WrapperDescriptorType") -> object:
    """Built-in types and `None` cannot move, so their hashes are changed in place of their addresses."""

    def salted(value: object) -> int:
        # Among small numbers nearly every hash puts `None` last, so chance alone would seldom find the later order.
        return LATER_HASH_OF_NONE if value is None and layout == 1 else hash((layout, original(value)))

    return salted if original.__objclass__ is object else None


def leave_holes(layout: int) -> None:
    """Free blocks of every size in a shuffled order. Allocators reuse such holes first."""
    numbers = scatter(layout)
    blocks: list[object] = [bytes(size) for size in range(0, 480, 16) for _ in range(40)]
    blocks += [bytes(480 + next(numbers) % 3000) for _ in range(200)]
    blocks += [make() for make in (object, numbers.__next__, lambda: layout + 0.5) for _ in range(150)]
    blocks.sort(key=lambda block: next(numbers))
    del blocks[::2]
    # The rest stay, as a cycle that the collector is told to leave alone.
    blocks.append(blocks)
    gc.freeze()


def apply(layout: int, threshold: int, loaded_before: "set[str]") -> None:
    """Sets up one layout before the script's first statement. A `threshold` of 0 leaves the collector's alone."""
    replace_slots("__hash__", lambda original: salted_hash(layout, original))
    for name in set(sys.modules) - loaded_before:
        del sys.modules[name]
    leave_holes(layout)
    gc.collect()
    if threshold:
        gc.set_threshold(threshold)
