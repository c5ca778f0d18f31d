"""Notices whether a process has read a data file or a variable. If it has, any of its values may come from a secret."""

from __future__ import annotations

import os
import sys
from os import O_TRUNC, O_WRONLY, fsdecode
from os.path import isfile, realpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

CODE_SUFFIXES = (".py", ".pyc", ".pyi", ".so")
SYSTEM_FILES = ("/dev/", "/etc/localtime", "/etc/mime.types", "/proc/", "/sys/", "/usr/lib", "/usr/share/")
# These describe the machine or the run.
PUBLIC_VARIABLES = {
    b"COLUMNS", b"HOME", b"LANG", b"LANGUAGE", b"LC_ALL", b"LC_CTYPE", b"LINES", b"NO_COLOR", b"PATH", b"PWD",
    b"SHELL", b"TERM", b"TMPDIR", b"TZ", b"VIRTUAL_ENV", b"PYTEST_ADDOPTS", b"PYTEST_CURRENT_TEST",
    b"PYTEST_DEBUG_TEMPROOT", b"PYTEST_VERSION", b"PYTHONDONTWRITEBYTECODE", b"PYTHONHASHSEED", b"PYTHONHOME",
    b"PYTHONIOENCODING", b"PYTHONPATH", b"PYTHONPYCACHEPREFIX", b"PYTHONUNBUFFERED", b"PYTHONUSERBASE", b"PYTHONUTF8",
    b"PYTHONWARNINGS",
}  # fmt: skip
# What another process reads cannot be seen, so it may be anything.
OTHER_PROCESSES = {"os.fork", "os.forkpty", "os.posix_spawn", "os.system", "socket.connect", "subprocess.Popen"}
WATCHED_EVENTS = {"open", "sqlite3.connect", *OTHER_PROCESSES}
# These read their own settings, and pass none of it on as a value.
RUNNERS = {"_pytest", "coverage", "iniconfig", "pluggy", "pytest", "pytest_cov", __name__.partition(".")[0]}
STANDARD_FOLDER = os.path.dirname(os.__file__) + "/"


def is_for_runner(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is the test runner."""
    while frame:
        file = frame.f_code.co_filename
        if not file.startswith((STANDARD_FOLDER, "<frozen ")) or "-packages/" in file:
            return str(frame.f_globals.get("__name__")).partition(".")[0] in RUNNERS
        frame = frame.f_back
    return False


class Variables(dict):  # type: ignore[type-arg]
    """Takes the place of the dictionary inside `os.environ`."""

    reads: Reads

    def __getitem__(self, name: bytes) -> Any:
        self.reads.on_variable(name)
        value = super().__getitem__(name)
        if name not in PUBLIC_VARIABLES:
            self.reads.note(sys._getframe(1))
        return value

    def __setitem__(self, name: bytes, value: bytes) -> None:
        super().__setitem__(name, value)
        self.reads.on_variable_change(name, value)

    def __delitem__(self, name: bytes) -> None:
        super().__delitem__(name)
        self.reads.on_variable_change(name, None)

    def items(self) -> Any:
        self.reads.note(sys._getframe(1))
        return super().items()


class Reads:
    """Make one in the project's folder, before any of the project's code runs."""

    def __init__(self) -> None:
        self.has_read = False
        self.root = os.path.join(realpath("."), "")
        # A file gets into the scratch folder only by being read elsewhere.
        folders = (sys.prefix, sys.base_prefix, os.path.dirname(os.environ.get("HOME", "")))
        self.harmless = (*SYSTEM_FILES, *(realpath(one) + "/" for one in folders if one.count("/") > 1))
        variables = Variables(vars(os.environ)["_data"])
        variables.reads = self
        vars(os.environ)["_data"] = vars(os.environb)["_data"] = variables
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self.on_audit)
        else:
            self.has_read = True

    def has_read_data(self) -> bool:
        # This way to start a process has no audit event.
        return self.has_read or "multiprocessing.popen_spawn_posix" in sys.modules

    def note(self, frame: FrameType) -> None:
        self.has_read = self.has_read or not is_for_runner(frame)

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in WATCHED_EVENTS:
            return
        try:
            if event in OTHER_PROCESSES:
                self.note(sys._getframe(1))
            elif event != "open" or not arguments[2] & (O_WRONLY | O_TRUNC):
                self.on_file(arguments[0], sys._getframe(1))
        except Exception:
            self.has_read = True

    def on_file(self, file: object, reader: FrameType) -> None:
        if not self.has_read and self.is_data(file):
            self.note(reader)

    def on_variable(self, name: bytes) -> None:
        """Is called whether the variable is set or not."""

    def on_variable_change(self, name: bytes, value: bytes | None) -> None:
        """`value` is None if the variable was removed."""

    def is_data(self, file: Any) -> bool:
        if type(file) is int:
            return False
        path = fsdecode(file)
        if path.endswith(CODE_SUFFIXES) or "-packages/" in path:
            return False
        # SQLite takes a URI too.
        if path.startswith("file:") or path.endswith("/environ"):
            return True
        path = realpath(path)
        return isfile(path) and (path.startswith(self.root) or not path.startswith(self.harmless))
