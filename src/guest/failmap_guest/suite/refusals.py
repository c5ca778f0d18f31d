"""Records what the sandbox refused to each test.

failmap also sees refusals from outside the process, but cannot tell there which test they belong to.
"""

from __future__ import annotations

import errno
import os
import sys
from opcode import opmap
from os import close
from os import open as open_descriptor
from os.path import abspath

from .failures import SCRATCH, exception_chain, is_in_project, message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    # The words that complete "the sandbox refused to", and the path if the action was on a file.
    Refusal = tuple[str, str | None]

PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.exec")
LOOKUP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
ACTIONS = {**dict.fromkeys(PROCESS_EVENTS, "start a process"), **dict.fromkeys(LOOKUP_EVENTS, "open a socket")}
WATCHED_EVENTS = {*ACTIONS, "open", "socket.__new__", "sqlite3.connect"}
# These modules try a process or a socket only to learn about the machine, and cope with a refusal.
# The import system is listed because libraries do the same while they are imported.
PROBING_MODULES = ("platform", "uuid", "ctypes.util", "importlib._bootstrap", "_frozen_importlib")
# Hypothesis starts git in this function once a test has failed, so that cannot be why the test did.
HYPOTHESIS_GIT_CALL = "_git_repo_root"
PROJECT = "<project>"
DENIAL_ERRNOS = (errno.EPERM, errno.EACCES, errno.EXDEV, errno.ENOSYS)
LIMITS = {errno.ENOMEM: "memory", errno.EMFILE: "descriptors", errno.EFBIG: "disk", errno.ENOSPC: "disk"}


def is_from_raise_statement(error: BaseException) -> bool:
    """A mock raises its errors with a `raise` statement, whereas a real refusal comes from a failing call."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry is None or entry.tb_frame.f_code.co_code[entry.tb_lasti] == opmap["RAISE_VARARGS"]


def is_in_scratch(path: str) -> bool:
    return path.startswith(SCRATCH) or path == os.devnull


def is_unreadable(path: str) -> bool:
    try:
        close(open_descriptor(path, os.O_RDONLY | os.O_NONBLOCK))
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return False


def responsible_caller(frame: FrameType | None, root: str) -> str | None:
    """Says which code made the blocked call: `PROJECT`, `HYPOTHESIS_GIT_CALL` or one of `PROBING_MODULES`.

    Any other library only acts for its caller, so the search goes on past it.
    """
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("hypothesis.") and frame.f_code.co_name == HYPOTHESIS_GIT_CALL:
            return HYPOTHESIS_GIT_CALL
        if module in PROBING_MODULES:
            return module
        if is_in_project(frame.f_code.co_filename, root):
            return PROJECT
        frame = frame.f_back
    return None


class RefusalLog:
    def __init__(self, root: str) -> None:
        # The value is true if the project's own code asked for the process or socket, so that the test requires it.
        self.refused: dict[Refusal, bool] = {}
        self.read_paths: set[str] = set()
        refused, record_open = self.refused, self.record_open

        # This is a plain function for speed, since it is called for every audited event of every test.
        def hook(event: str, arguments: tuple[object, ...]) -> None:
            if event not in WATCHED_EVENTS:
                return
            if event == "open":
                record_open(arguments[0], arguments[2])
            elif event == "sqlite3.connect":
                # SQLite opens its files itself, and its errors do not say why it could not.
                if arguments[0] not in ("", ":memory:") and not str(arguments[0]).startswith("file:"):
                    record_open(arguments[0], os.O_RDWR)
            # With a descriptor, it is one end of a socket pair, which is allowed.
            elif event != "socket.__new__" or sys._getframe(1).f_locals.get("fileno") is None:
                refusal, caller = (
                    (ACTIONS.get(event, "open a socket"), None),
                    responsible_caller(sys._getframe(1), root),
                )
                if caller != HYPOTHESIS_GIT_CALL:
                    # Looking up a numeric address needs no socket.
                    refused[refusal] = (caller == PROJECT and event not in LOOKUP_EVENTS) or refused.get(refusal, False)

        sys.addaudithook(hook)

    def record_open(self, file: object, flags: object) -> None:
        try:
            if not isinstance(file, (str, bytes, os.PathLike)) or not isinstance(flags, int):
                return
            path = abspath(os.fsdecode(file))
        except Exception:
            # The test has removed its working directory or replaced part of `os`.
            return
        if type(path) is not str or is_in_scratch(path):
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.refused["write to", path] = False
        else:
            self.read_paths.add(path)

    def clear(self) -> None:
        self.refused.clear()
        self.read_paths.clear()

    def all(self) -> list[Refusal]:
        return [*self.refused, *(("read", path) for path in sorted(self.read_paths) if is_unreadable(path))]

    def required(self) -> Refusal | None:
        return next((refusal for refusal, is_required in self.refused.items() if is_required), None)

    def cause_of(self, error: BaseException | None, refused: list[Refusal]) -> Refusal | None:
        """Returns the refusal that raised this exception or another in its chain."""
        for link in exception_chain(error):
            if isinstance(link, KeyError) and message_of(link)[1:].startswith(("getpw", "getgr")):
                return "read", "/etc/passwd" if "getpw" in message_of(link) else "/etc/group"
            if not isinstance(link, OSError) or link.errno not in DENIAL_ERRNOS or is_from_raise_statement(link):
                continue
            names = [name for name in (link.filename, link.filename2) if isinstance(name, (str, bytes, os.PathLike))]
            outside = [path for path in map(abspath, map(os.fsdecode, names)) if not is_in_scratch(path)]
            if outside:
                return next((known for known in refused if known[1] == outside[0]), ("change", outside[0]))
            if not names:
                return next((known for known in refused if known[1] is None), ("make one of its system calls", None))
        return None


def exceeded_limit(error: BaseException | None) -> str | None:
    for link in exception_chain(error):
        limit = LIMITS.get(link.errno or 0) if isinstance(link, OSError) else None
        if (limit or isinstance(link, MemoryError)) and not is_from_raise_statement(link):
            return limit or "memory"
    return None
