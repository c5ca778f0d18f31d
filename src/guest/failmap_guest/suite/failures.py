"""Describes an exception in text that is the same on any machine and in any run."""

from __future__ import annotations

import errno
import os
import re
import sys
import traceback
from binascii import crc32
from opcode import opmap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_MESSAGE_LENGTH = 2000
# Any other number may have been computed. If it varies, further runs show that.
TIMING = r"(?i)\b((?:took|elapsed|(?:passed|failed|tests?) in):? )\d+\.\d+(?:e-\d+)? ?(?:[mnu\u00b5]?s|secs?|seconds)\b"
LIMITS = {errno.ENOMEM: "memory", errno.EMFILE: "descriptors", errno.EFBIG: "disk", errno.ENOSPC: "disk"}
# `CO_GENERATOR`, `CO_COROUTINE` and `CO_ASYNC_GENERATOR`.
LAZY_CODE_FLAGS = 0x20 | 0x80 | 0x200
SET_UP_CALLS = ("_callSetUp", "setUp", "asyncSetUp")


def exception_chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yields the exception, its causes and contexts, and the members of any group among them."""
    pending, seen = [error], set()
    while pending:
        error = pending.pop()
        if isinstance(error, BaseException) and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending += [error.__context__, error.__cause__, *group_members(error)]


def group_members(error: BaseException) -> list[BaseException]:
    is_group = any(cls.__name__ == "BaseExceptionGroup" for cls in type(error).__mro__)
    return list(getattr(error, "exceptions", ())) if is_group else []


def message_of(error: BaseException) -> str:
    try:
        # A group's own text only counts its members.
        return "; ".join([str(error), *map(type_and_message, group_members(error))])
    except Exception:
        return "<its text cannot be made>"


def type_and_message(error: BaseException) -> str:
    return f"{type(error).__name__}: {message_of(error)}"


def is_from_raise_statement(error: BaseException) -> bool:
    """A mock raises its errors with a `raise` statement, whereas a real limit comes from a failing call."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry is None or entry.tb_frame.f_code.co_code[entry.tb_lasti] == opmap["RAISE_VARARGS"]


def exceeded_limit(error: BaseException | None) -> str | None:
    for link in exception_chain(error):
        limit = LIMITS.get(link.errno or 0) if isinstance(link, OSError) else None
        if (limit or isinstance(link, MemoryError)) and not is_from_raise_statement(link):
            return limit or "memory"
    return None


def is_from_set_up(error: BaseException) -> bool:
    """Says whether a `TestCase` failed before its body ran. unittest reports that as any other failure."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name in (*SET_UP_CALLS, "_callTestMethod"):
            return frame.f_code.co_name in SET_UP_CALLS
    return False


def only_makes_an_object(case: object) -> bool:
    """Says whether a `TestCase` calls a coroutine or generator function as a plain one, so that its body never runs."""
    plain = getattr(sys.modules.get("unittest"), "TestCase", None)
    if plain is None or not isinstance(case, plain):
        return False
    method = getattr(type(case), getattr(case, "_testMethodName", ""), None)
    is_lazy = getattr(getattr(method, "__code__", None), "co_flags", 0) & LAZY_CODE_FLAGS
    return bool(is_lazy) and all(
        getattr(type(case), name) is getattr(plain, name) for name in ("run", "_callTestMethod")
    )


def is_worded_by_pytest(error: BaseException) -> bool:
    """Says whether the message is pytest's own, such as that of `pytest.raises`, and not a test's."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    callers = [module for module in modules if module != "_pytest.outcomes"]
    return bool(callers) and callers[-1].startswith("_pytest.")


def example_text(source: str, result: str | BaseException) -> str:
    """Describes a failed doctest example. `result` is what it printed, or the unexpected exception."""
    if isinstance(result, BaseException):
        text = f"raised {type_and_message(result)}"
    else:
        _, header, frames = result.partition("Traceback (most recent call last):\n")
        # The frames of a traceback are drawn differently by each Python.
        raised = [line for line in frames.splitlines() if not line.startswith(" ")]
        text = f"raised {raised[-1]}" if header and raised else f"printed {result.strip() or 'nothing'}"
    return f"`{source.strip().splitlines()[0]}` {text}"


def is_in_project(path: str, root: str) -> bool:
    """`root` ends with a slash. A virtual environment in the project holds none of its code."""
    return path.startswith(root) and "-packages/" not in path[len(root) :]


def is_raised_by_project(error: BaseException, root: str) -> bool:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return bool(files) and is_in_project(files[-1], root) and is_from_raise_statement(error)


class Normalizer:
    def __init__(self, root: str) -> None:
        self.root = os.path.join(root, "")
        prefixes = "|".join(map(re.escape, sorted({sys.prefix, sys.base_prefix}, key=len, reverse=True)))
        # This folder holds the home directory, all temporary files and the view of the project.
        scratch = re.escape(os.path.dirname(os.environ["HOME"]))
        replacements = [
            (re.escape(sys.executable), "<python>"),
            (rf"(?:{prefixes})/(?:local/)?lib\w*/[^/]+/(?:\w+-packages/)?", "<python>/"),
            (rf"(?:{prefixes})/bin/(?=\w)", "<python>/bin/"),
            (re.escape(self.root), ""),
            (re.escape(root) + r"(?![\w.-])", "."),
            (re.escape(os.environ["HOME"]) + r"(?:/pytest-of-[^/]+/pytest-\d+)?", "<temp>"),
            (scratch, "<temp>"),
            (r"(?<=<temp>/)tmp[a-z0-9_]{8}(?![a-z0-9_])", "tmp<random>"),
            (r"(?<= at )0x[0-9a-fA-F]{6,}(?=[^<>\n]*>)|\b0x[57][0-9a-f]{11}\b|(?<= id=')\d{6,}(?='>)", "<address>"),
        ]
        self.replacements = [(re.compile(pattern), replacement) for pattern, replacement in replacements]

    def normalize(self, text: str) -> str:
        """Replaces addresses, temporary folders, and the folders of the project and of Python."""
        for pattern, replacement in self.replacements:
            text = pattern.sub(replacement, text)
        return text.encode("utf-8", "backslashreplace").decode()

    def message(self, text: str, max_length: int = MAX_MESSAGE_LENGTH) -> str:
        """Also replaces timings, and shortens the text. A checksum keeps a difference in the cut part visible."""
        text = re.sub(TIMING, r"\1<time>", self.normalize(text)).strip()
        return text if len(text) <= max_length else f"{text[:max_length]}... (CRC-32 {crc32(text.encode()):08x})"

    def location(self, error: BaseException) -> tuple[str, int] | None:
        """Returns the innermost file and line of the project in the exception's traceback."""
        locations = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            locations.append((error.filename, error.lineno))
        for path, line in reversed(locations):
            if line and is_in_project(path, self.root):
                return self.normalize(path), line
        return None
