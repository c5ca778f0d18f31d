"""Learns what the sandbox refused a test.

failmap sees refusals from outside too, but cannot tell there which test met them.
"""

from __future__ import annotations

import errno
import os
import sys
from opcode import opmap
from os import close
from os import open as open_descriptor
from os.path import abspath

from .failures import SCRATCH, chain, message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # An act that completes "the sandbox refused to", and its object if that is a file.
    Refusal = tuple[str, str | None]

STARTS = ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn")
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
ACTS = {**dict.fromkeys(STARTS, "start a process"), **dict.fromkeys(LOOKUPS, "open a socket")}
WATCHED = {*ACTS, "open", "socket.__new__"}
DENIALS = (errno.EPERM, errno.EACCES, errno.EXDEV, errno.ENOSYS)
LIMITS = {errno.ENOMEM: "memory", errno.EMFILE: "descriptors", errno.EFBIG: "disk", errno.ENOSPC: "disk"}


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement made it, as a mock's does, rather than a failing operation."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry is None or entry.tb_frame.f_code.co_code[entry.tb_lasti] == opmap["RAISE_VARARGS"]


def is_own(path: str) -> bool:
    return path.startswith(SCRATCH) or path == os.devnull


def is_unreadable(path: str) -> bool:
    try:
        close(open_descriptor(path, os.O_RDONLY | os.O_NONBLOCK))
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return False


class Refusals:
    def __init__(self) -> None:
        self.met: dict[Refusal, None] = {}
        self.read: set[str] = set()
        met, note = self.met, self.note

        # A plain function, since it is called for every audited event of every test.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in WATCHED:
                return
            if event == "open":
                note(arguments[0], arguments[2])
            elif event != "socket.__new__":
                met[ACTS[event], None] = None
            elif sys._getframe(1).f_locals.get("fileno") is None:
                # With a descriptor, it is one end of a socket pair, which is allowed.
                met["open a socket", None] = None

        sys.addaudithook(hook)

    def note(self, file: Any, flags: int) -> None:
        try:
            path = abspath(os.fsdecode(file))
        except Exception:
            # It is a descriptor, or the test has removed its working directory or replaced part of `os`.
            return
        if type(path) is not str or is_own(path):
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.met["write to", path] = None
        else:
            self.read.add(path)

    def forget(self) -> None:
        self.met.clear()
        self.read.clear()

    def so_far(self) -> list[Refusal]:
        return [*self.met, *(("read", path) for path in sorted(self.read) if is_unreadable(path))]

    def behind(self, error: BaseException | None, met: list[Refusal]) -> Refusal | None:
        """The refusal that raised this exception, or one that led to it."""
        for one in chain(error):
            if isinstance(one, KeyError) and message_of(one)[1:].startswith(("getpw", "getgr")):
                return "read", "/etc/passwd" if "getpw" in message_of(one) else "/etc/group"
            if not isinstance(one, OSError) or one.errno not in DENIALS or is_deliberate(one):
                continue
            names = [name for name in (one.filename, one.filename2) if isinstance(name, (str, bytes, os.PathLike))]
            outside = [path for path in map(abspath, map(os.fsdecode, names)) if not is_own(path)]
            if outside:
                return next((known for known in met if known[1] == outside[0]), ("change", outside[0]))
            if not names:
                return next((known for known in met if known[1] is None), ("make one of its system calls", None))
        return None


def limit_behind(error: BaseException | None) -> str | None:
    for one in chain(error):
        limit = LIMITS.get(one.errno or 0) if isinstance(one, OSError) else None
        if (limit or isinstance(one, MemoryError)) and not is_deliberate(one):
            return limit or "memory"
    return None
