"""Describes an exception in text that is the same on any machine and in any run."""

from __future__ import annotations

import os
import re
import sys
import traceback
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# This folder holds the working directory, the home directory and all temporary files.
SCRATCH = os.path.dirname(os.environ["HOME"])
MAX_MESSAGE_LENGTH = 2000
# A duration at the start of a quoted string is more likely a value under test, so it does not match.
TIMING = r"(?<!')\b\d+\.\d+(?:e-\d+)? ?(?:[mnu\u00b5]?s|secs?|seconds)\b"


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


class Normalizer:
    def __init__(self, root: str) -> None:
        self.root = os.path.join(root, "")
        prefixes = "|".join(map(re.escape, sorted({sys.prefix, sys.base_prefix}, key=len, reverse=True)))
        self.replacements = [
            (re.escape(SCRATCH) + r"""[^\s'"]*""", "<temp>"),
            (re.escape(sys.executable), "<python>"),
            (rf"(?:{prefixes})/(?:local/)?lib\w*/[^/]+/(?:\w+-packages/)?", "<python>/"),
            (re.escape(self.root), ""),
            (re.escape(root) + r"(?![\w.-])", "."),
            (r"(?<= at )0x[0-9a-fA-F]+|\b0x[57][0-9a-f]{11}\b|(?<= id=')\d+", "<address>"),
        ]

    def normalize(self, text: str) -> str:
        """Replaces addresses, temporary paths, and the folders of the project and of Python."""
        for pattern, replacement in self.replacements:
            text = re.sub(pattern, replacement, text)
        return text.encode("utf-8", "backslashreplace").decode()

    def message(self, text: str, max_length: int = MAX_MESSAGE_LENGTH) -> str:
        """Also replaces timings, and shortens the text. A checksum keeps a difference in the cut part visible."""
        text = re.sub(TIMING, "<time>", self.normalize(text)).strip()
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
