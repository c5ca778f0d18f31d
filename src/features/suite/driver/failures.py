"""Says what an exception was, in words that are the same on any machine and in any run."""

from __future__ import annotations

import os
import re
import sys
import traceback
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# It holds the working directory, the home directory and all temporary files.
SCRATCH = os.path.dirname(os.environ["HOME"])
LONGEST_MESSAGE = 2000
# At the start of a quoted string, it is more likely a value under test.
TIMING = r"(?<!')\b\d+\.\d+(?:e-\d+)? ?(?:[mnuµ]?s|secs?|seconds)\b"


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, those that led to it, and the members of a group."""
    pending, seen = [error], set()
    while pending:
        error = pending.pop()
        if isinstance(error, BaseException) and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending += [error.__context__, error.__cause__, *members(error)]


def members(error: BaseException) -> list[BaseException]:
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    return list(getattr(error, "exceptions", ())) if is_group else []


def message_of(error: BaseException) -> str:
    try:
        # A group's own text only counts its members.
        return "; ".join([str(error), *map(named, members(error))])
    except Exception:
        return "<its text cannot be made>"


def named(error: BaseException) -> str:
    return f"{type(error).__name__}: {message_of(error)}"


def example_text(source: str, result: str | BaseException) -> str:
    """Of a doctest's example that failed. `result` is what it printed, or an exception where none was expected."""
    if isinstance(result, BaseException):
        text = f"raised {named(result)}"
    else:
        _, header, frames = result.partition("Traceback (most recent call last):\n")
        # The frames of a traceback are drawn differently by each Python.
        raised = [line for line in frames.splitlines() if not line.startswith(" ")]
        text = f"raised {raised[-1]}" if header and raised else f"printed {result.strip() or 'nothing'}"
    return f"`{source.strip().splitlines()[0]}` {text}"


def is_in_project(path: str, root: str) -> bool:
    """`root` ends with a slash. A virtual environment in the project holds none of its code."""
    return path.startswith(root) and "-packages/" not in path[len(root) :]


class Wording:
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

    def steady(self, text: str) -> str:
        """Without temporary paths, the places of the project and of Python, and addresses."""
        for pattern, replacement in self.replacements:
            text = re.sub(pattern, replacement, text)
        return text.encode("utf-8", "backslashreplace").decode()

    def message(self, text: str, longest: int = LONGEST_MESSAGE) -> str:
        """Without timings too. A checksum stands for what is cut off, since the difference may lie there."""
        text = re.sub(TIMING, "<time>", self.steady(text)).strip()
        return text if len(text) <= longest else f"{text[:longest]}... (CRC-32 {crc32(text.encode()):08x})"

    def place(self, error: BaseException) -> tuple[str, int] | None:
        """The innermost line of the project that the exception passed."""
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno))
        for path, line in reversed(places):
            if line and is_in_project(path, self.root):
                return self.steady(path), line
        return None
