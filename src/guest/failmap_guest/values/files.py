"""Tells the project's files from its tests and from libraries, and reads the files that a call wrote."""

from __future__ import annotations

import os
import sys
from _io import BytesIO

# A test may replace the functions of `os`.
from os import O_RDONLY, close, fstat, read, stat
from os import open as open_descriptor
from stat import S_ISREG

from ..suite.failures import is_in_project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..suite.selection import Test

# These stand in for the name of a file that is not the project's.
LIBRARY, TESTS = "", "<tests>"
# How many descriptors are searched for a file that is still being written.
MAX_DESCRIPTOR = 64
# The longest file, text or array that gets a checksum.
MAX_BYTES = 1 << 26
# zlib's `wbits`.
GZIP_FORMAT = 31


def is_named_like_tests(file: str) -> bool:
    *folders, name = file.split("/")
    is_test = name.startswith("test_") or name.endswith("_test.py") or name in ("conftest.py", "tests.py")
    return is_test or "tests" in folders or "test" in folders


class Files(dict):  # type: ignore[type-arg]
    """For the path of a Python file, its name in the project, or else `LIBRARY` or `TESTS`."""

    def __init__(self, root: str) -> None:
        self.root = os.path.join(root, "")
        prefixes = (os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
        self.inner_pythons = tuple(
            prefix for prefix in prefixes if prefix.startswith(self.root) and prefix != self.root
        )
        self.test_files: set[str] = set()
        # The folder of each top-level package and module, by which an installed copy of it is known.
        self.folders = {
            name: folder
            for folder in ("", "src/")
            if os.path.isdir(self.root + folder)
            for name in os.listdir(self.root + folder)
        }

    def add_tests(self, tests: Iterable[Test]) -> None:
        # A doctest has the name of its module or a dotted one, and its file holds the project's code.
        named = ((file, name.partition("[")[0]) for file, name, _ in tests)
        self.test_files = {file for file, name in named if "." not in name and name not in file[:-3].split("/")}
        self.update({path: TESTS for path, file in self.items() if file in self.test_files and file})

    def __missing__(self, path: str) -> str:
        file = self[path] = self.classify(path)
        return file

    def classify(self, path: str) -> str:
        if not path.endswith(".py"):
            return TESTS if path.startswith("<doctest ") else LIBRARY
        if is_in_project(path, self.root) and not path.startswith(self.inner_pythons):
            file = os.path.normpath(path[len(self.root) :])
        else:
            installed = path.rpartition("-packages/")[2]
            folder = self.folders.get(installed.partition("/")[0])
            if folder is None or not is_file(self.root + folder + installed):
                return LIBRARY
            file = folder + installed
        file = file.encode("utf-8", "backslashreplace").decode()
        return TESTS if file in self.test_files or is_named_like_tests(file) else file


def path_of_module(name: object) -> str:
    module = sys.modules.get(name) if type(name) is str else None
    # A lazy module would be loaded by an ordinary lookup.
    path = object.__getattribute__(module, "__dict__").get("__file__") if issubclass(type(module), type(sys)) else None
    return path if type(path) is str else ""


class OwnModules(set):  # type: ignore[type-arg]
    """The names of the project's modules and its tests', whenever they come to be imported."""

    def __init__(self, files: Files) -> None:
        self.files = files

    def __contains__(self, name: object) -> bool:
        return name != "__main__" and bool(self.files[path_of_module(name)])


def is_file(path: str) -> bool:
    try:
        return S_ISREG(stat(path).st_mode)
    except OSError:
        return False


def is_open(path: str) -> bool:
    wanted = stat(path)
    for descriptor in range(3, MAX_DESCRIPTOR):
        try:
            found = fstat(descriptor)
        except OSError:
            continue
        if (found.st_dev, found.st_ino) == (wanted.st_dev, wanted.st_ino):
            return True
    return False


def read_written(path: str) -> object:
    """Returns None for a file that is still open, since the size of Python's buffers decides what it holds."""
    try:
        if is_open(path):
            return None
        descriptor = open_descriptor(path, O_RDONLY)
    except OSError:
        return None
    try:
        data = read(descriptor, min(fstat(descriptor).st_size, MAX_BYTES + 1))
    finally:
        close(descriptor)
    try:
        return unpacked(data)
    except Exception:
        return text_of(data)  # It only starts like an archive.


def unpacked(data: bytes) -> object:
    """An archive holds the time, and zlib's builds compress in different ways. Its writer has loaded the module."""
    if data[:2] == b"\x1f\x8b":
        return text_of(sys.modules["zlib"].decompressobj(GZIP_FORMAT).decompress(data, MAX_BYTES + 1))
    if data[:4] == b"PK\x03\x04":
        archive = sys.modules["zipfile"].ZipFile(BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) <= MAX_BYTES:
            return {name: text_of(archive.read(name)) for name in archive.namelist()}
    return text_of(data)


def text_of(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
