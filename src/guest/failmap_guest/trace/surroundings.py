"""What a library's call depends on besides its operands: files, variables, and the settings of its module.

Each such place has a state, which is a checksum. A call is proved to differ only if it met equal states.
"""

from __future__ import annotations

import os
from _io import FileIO
from binascii import crc32
from os import fsencode, getcwd, listdir, stat
from os.path import dirname, join, normpath
from stat import S_ISDIR, S_ISREG

from .contents import name_of, package_of

MAX_PATH_LENGTH = 256
MAX_READ_BYTES = 1 << 18
# Nothing shows what a module keeps, so a call is taken to change that if its name starts like this.
SETTERS = (
    "basicConfig", "chdir", "config", "disable", "enable", "filterwarnings", "install", "register", "seed", "set",
    "simplefilter", "tzset", "unregister", "use",
)  # fmt: skip
# These compute with the settings in an object that they hand out.
SHARING_MODULES = {"decimal"}


class Place:
    """A file, a variable or a module. The recorder follows changes to this object in its stead."""

    def __init__(self) -> None:
        self.state = 0
        # For a file, what `stat` said when its state was computed.
        self.stamp: object = None


class Surroundings:
    def __init__(self) -> None:
        # The working folder and the scratch folder, once files are followed. A warm run can write none.
        self.folders: tuple[str, ...] = ()
        self.scratch = self.view = b""
        # By the path of a file, `$` and the name of a variable, or the name of a module.
        self.places: dict[str, Place] = {}

    def follow_files(self, scratch: str, view: str) -> None:
        """The scratch folder and the folder that holds the view of the project have new names in every run."""
        self.scratch, self.view = fsencode(scratch), fsencode(view)
        self.folders = (join(getcwd(), ""), join(scratch, ""))

    def place(self, name: str) -> Place:
        return self.places.get(name) or self.places.setdefault(name, Place())

    def path_in(self, value: object) -> str | None:
        """The file that `value` may name, if the traced code can have changed that."""
        cls = type(value)
        try:
            is_path = cls is str or (package_of(cls).startswith("pathlib") and name_of(cls) == "PosixPath")
            text = str(value) if is_path else ""
            if not 0 < len(text) <= MAX_PATH_LENGTH or "\n" in text or text.endswith((".py", ".pyc")):
                return None
            text = dirname(text.partition("*")[0]) if "*" in text else text
            path = normpath(text if text.startswith("/") else join(getcwd(), text))
        except Exception:  # The traced code may have patched what these functions use.
            return None
        return path if (path + "/").startswith(self.folders) else None

    def state_of(self, name: str) -> int:
        """Is 0 for a file that does not exist, and for any other place as it was at first."""
        try:
            if name == "os" and self.folders:
                # Tests change the working folder and change it back, so its history says nothing.
                return self.checksum(fsencode(getcwd())) if join(getcwd(), "") != self.folders[0] else 0
            return self.state_of_file(name) if name.startswith("/") else self.place(name).state
        except Exception:
            return 0

    def checksum(self, data: bytes) -> int:
        return crc32(data.replace(self.scratch, b"").replace(self.view, b"")) << 1 | 1

    def state_of_file(self, path: str) -> int:
        status = stat(path)
        place, stamp = self.place(path), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode)
        # Two changes to a folder can fall within one tick of its clock, and leave its size alone.
        if place.stamp != stamp or S_ISDIR(status.st_mode):
            place.state, place.stamp = self.checksum(b"%d " % status.st_mode + self.contents(path, status)), stamp
        return place.state

    def contents(self, path: str, status: os.stat_result) -> bytes:
        if S_ISDIR(status.st_mode):
            return b"/".join(sorted(listdir(fsencode(path))))
        if not S_ISREG(status.st_mode):
            return b""
        with FileIO(path) as file:
            start = file.read(MAX_READ_BYTES) or b""
        return start + b"%d" % max(status.st_size, MAX_READ_BYTES)
