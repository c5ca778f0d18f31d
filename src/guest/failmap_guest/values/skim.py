"""Digests what a test's budget has no room to describe: the whole of a large value, and the results of further calls.

This is several times cheaper than to describe them, but it is only a sieve. Digests may differ where no value does, so
a difference only has the test run again with a far larger budget.
"""

from __future__ import annotations

from binascii import crc32

from ..trace.contents import Contents, identify, layout_of
from .standard import parts_of
from .text import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..trace.describe import UserCode
    from .text import Scrubber

# An atom is a number, a short text, or the mark of a container. One digest covers about this many.
ATOMS_IN_DIGEST = 256
# How many atoms all the tests together may take beyond their own, for the few that need many.
# Then what a call and a container cost besides their atoms.
SPARE_ATOMS, CALL_ATOMS, CONTAINER_ATOMS = 500_000, 40, 4
# In parts, for an object that only `Value` can read.
MAX_OTHER_PARTS = 50_000
MAX_SHORT_TEXT = 500
OF_STATE, OF_DICT = Contents.of_state, Contents.of_dict
BASES: dict[object, Any] = {Contents.of_list: list, Contents.of_tuple: tuple}


class Skim:
    def __init__(self, user_code: UserCode, scrubber: Scrubber) -> None:
        self.user_code, self.scrubber = user_code, scrubber
        # How many atoms the present test may still take, and how many of those are spare.
        self.left = self.spare = SPARE_ATOMS
        self.is_stopped = False
        self.reset()

    def refill(self, atoms: int) -> None:
        """With none it stays stopped."""
        self.spare = max(min(self.spare, self.left), 0) if not self.is_stopped else self.spare
        self.left, self.is_stopped = (atoms + self.spare, False) if atoms else (0, True)

    def reset(self) -> None:
        self.digests: list[int] = []
        self.atoms: list[object] = []
        # How many calls the digests cover, and how many more the atoms do.
        self.calls = self.pending_calls = 0

    def stop(self) -> None:
        """Where one Python stops early, its digests are still the start of the other's."""
        self.refill(0)
        self.atoms, self.pending_calls = [], 0

    def add(self, value: object) -> bool:
        """Says whether the whole value was read."""
        if self.left <= 0:
            return False
        try:
            atoms, cost, is_whole = self.flatten(value, self.left)
        except (AttributeError, LookupError, RuntimeError, StopIteration, TypeError, ValueError):
            # An object may be half made, or be changed by another thread.
            return False
        self.left -= cost
        self.atoms += atoms
        return is_whole

    def end_call(self, is_whole: bool) -> None:
        self.pending_calls += is_whole
        self.left -= CALL_ATOMS
        if len(self.atoms) >= ATOMS_IN_DIGEST:
            self.flush()

    def flush(self) -> None:
        if self.atoms:
            self.digests.append(crc32(self.scrubber.scrub(ascii(self.atoms)).encode("utf-8", "replace")))
        self.calls += self.pending_calls
        self.atoms, self.pending_calls = [], 0

    def flatten(self, value: object, max_atoms: int) -> tuple[list[object], int, bool]:
        """Lists a value breadth first. Each container is replaced by its mark, and its items go to the end."""
        atoms: list[Any] = [value]
        places: dict[int, int] = {}
        # While they are held, no other object can have the address of one that was replaced.
        replaced, extra, is_whole = [], 0, True

        for place, item in enumerate(atoms):
            cls = type(item)
            if cls is str:
                if len(item) <= MAX_SHORT_TEXT:
                    continue
            elif item is None or cls is bool or cls is float or (cls is int and item.bit_length() < 2000):
                continue
            first = places.setdefault(identify(item), place)
            # Whether equal constants are one object depends on the version.
            if first != place and cls is not tuple and cls is not str and cls is not bytes:
                atoms[place] = (first,)
                continue
            replaced.append(item)
            extra += CONTAINER_ATOMS
            size = len(atoms) + extra
            if size + (len(item) if cls is list or cls is tuple or cls is dict else 0) > max_atoms:
                return [], size, False
            if cls is list or cls is tuple:
                atoms[place] = [len(item), cls is list]
                atoms += item
            elif cls is dict:
                atoms[place] = [len(item)]
                atoms += item
                atoms += item.values()
            elif not self.add_object(atoms, place, item, max_atoms):
                described = Value(item, self.user_code, min(MAX_OTHER_PARTS, (max_atoms - size) >> 3), False, False)
                atoms[place] = described.text
                extra += 8 * (described.max_parts - described.parts_left) + (len(described.text) >> 5)
                is_whole &= not described.is_cut
        return atoms, len(atoms) + extra, is_whole

    def add_object(self, atoms: list[Any], place: int, item: Any, max_atoms: int) -> bool:
        """Says whether it is an object that holds nothing but attributes and items."""
        layout = layout_of(type(item), self.user_code)
        method = layout.method
        parts = parts_of(item, layout, max_atoms) if method is OF_STATE and not layout.is_own else None
        if parts is not None:
            atoms[place] = layout.name
            atoms += parts.values()
            return True
        if layout.names is not None or not (method is OF_STATE or method is OF_DICT or method in BASES):
            return False
        state = layout.state(item)
        state.pop("__orig_class__", None)
        atoms += state.values()
        if method is OF_DICT:
            atoms += dict.keys(item)
            atoms += dict.values(item)
        elif method is not OF_STATE:
            atoms += BASES[method].__iter__(item)
        atoms[place] = f"{layout.name} {len(atoms)} {' '.join(state)}"
        return True
