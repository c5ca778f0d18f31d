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

from .failures import SCRATCH, chain, is_in_project, message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    # An act that completes "the sandbox refused to", and its object if that is a file.
    Refusal = tuple[str, str | None]

STARTS = ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.exec")
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
ACTS = {**dict.fromkeys(STARTS, "start a process"), **dict.fromkeys(LOOKUPS, "open a socket")}
WATCHED = {*ACTS, "open", "socket.__new__", "sqlite3.connect"}
# These try a process or a socket only to learn about the machine, and do without. So do libraries as they are imported.
PROBERS = ("platform", "uuid", "ctypes.util", "importlib._bootstrap", "_frozen_importlib")
# Hypothesis starts git in this function once a test has failed, so that cannot be why the test did.
EXPLAINER = "_git_repo_root"
PROJECT = "<project>"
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


def asker(frame: FrameType | None, root: str) -> str | None:
    """Whose wish it is: `PROJECT`, `EXPLAINER` or a prober. Any other library only acts for its caller."""
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("hypothesis.") and frame.f_code.co_name == EXPLAINER:
            return EXPLAINER
        if module in PROBERS:
            return module
        if is_in_project(frame.f_code.co_filename, root):
            return PROJECT
        frame = frame.f_back
    return None


class Refusals:
    def __init__(self, root: str) -> None:
        # True for a process or a socket that the project's own code asked for, and cannot be tested without.
        self.met: dict[Refusal, bool] = {}
        self.read: set[str] = set()
        met, note = self.met, self.note

        # A plain function, since it is called for every audited event of every test.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in WATCHED:
                return
            if event == "open":
                note(arguments[0], arguments[2])
            elif event == "sqlite3.connect":
                # SQLite opens its files itself, and its errors do not say why it could not.
                if arguments[0] not in ("", ":memory:") and not str(arguments[0]).startswith("file:"):
                    note(arguments[0], os.O_RDWR)
            # With a descriptor, it is one end of a socket pair, which is allowed.
            elif event != "socket.__new__" or sys._getframe(1).f_locals.get("fileno") is None:
                refusal, who = (ACTS.get(event, "open a socket"), None), asker(sys._getframe(1), root)
                if who != EXPLAINER:
                    # Looking up a numeric address needs no socket.
                    met[refusal] = (who == PROJECT and event not in LOOKUPS) or met.get(refusal, False)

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
            self.met["write to", path] = False
        else:
            self.read.add(path)

    def forget(self) -> None:
        self.met.clear()
        self.read.clear()

    def so_far(self) -> list[Refusal]:
        return [*self.met, *(("read", path) for path in sorted(self.read) if is_unreadable(path))]

    def needed(self) -> Refusal | None:
        return next((refusal for refusal, is_needed in self.met.items() if is_needed), None)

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
