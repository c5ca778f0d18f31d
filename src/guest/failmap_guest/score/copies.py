"""Copies the fixture's objects for a control run, in which the sample must be unable to change them."""

import sys

from .kinds import key_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A linked list takes four frames for each node. Before 3.11 each frame also uses the C stack.
MAX_DEPTH = 1_000_000 if sys.version_info >= (3, 11) else 10_000
DATABASE, CURSOR = "sqlite3.Connection", "sqlite3.Cursor"
# By `id`. The sample may do as it likes with these.
SPARE_DATABASES: "dict[int, object]" = {}


def copied(value: "Any") -> "Any":
    """A deep copy, in which a part that cannot be copied, such as a generator or a lock, stays itself."""
    deepcopy, limit = __import__("copy").deepcopy, sys.getrecursionlimit()
    replacements: dict[int, object] = {}
    sys.setrecursionlimit(max(limit, MAX_DEPTH))
    try:
        while True:
            try:
                return deepcopy(value, {**replacements})
            except TypeError as error:
                part = part_that_failed(error, deepcopy.__code__)
                if id(part) in replacements:
                    raise
                replacements[id(part)] = replacement_for(part)
    finally:
        sys.setrecursionlimit(limit)


def part_that_failed(error: BaseException, code: "Any") -> object:
    part, entry = None, error.__traceback__
    while entry:
        if entry.tb_frame.f_code is code:
            part = entry.tb_frame.f_locals[code.co_varnames[0]]
        entry = entry.tb_next
    return part


def replacement_for(part: "Any") -> "Any":
    keys = [key_of(cls) for cls in type(part).__mro__]
    if CURSOR in keys and id(part.connection) not in SPARE_DATABASES:
        return replacement_for(part.connection).cursor()
    if DATABASE in keys and id(part) not in SPARE_DATABASES:
        # `backup` would wait for ever for an open transaction to end.
        spare = sys.modules["sqlite3"].connect(":memory:", isolation_level=part.isolation_level)
        rows, part.row_factory = part.row_factory, None
        spare.executescript("\n".join(part.iterdump()))
        spare.row_factory = part.row_factory = rows
        SPARE_DATABASES[id(spare)] = spare
        return spare
    return part
