"""Says what an exception was, in words that are the same on any machine and in any run."""

from __future__ import annotations

import os
import re
import sys
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# It holds the working directory, the home directory and all temporary files.
SCRATCH = os.path.dirname(os.environ["HOME"])
LONGEST_MESSAGE = 2000


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, those that led to it, and the members of a group."""
    pending, seen = [error], set()
    while pending:
        error = pending.pop()
        if isinstance(error, BaseException) and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending += [error.__context__, error.__cause__]
            if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
                pending += getattr(error, "exceptions", ())


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<its text cannot be made>"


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
            (r"\b\d+\.\d+(?:e-\d+)? ?(?:[mnuµ]?s|secs?|seconds)\b", "<time>"),
        ]

    def steady(self, text: str) -> str:
        """Without temporary paths, the places of the project and of Python, addresses and timings."""
        for pattern, replacement in self.replacements:
            text = re.sub(pattern, replacement, text)
        return text.encode("utf-8", "backslashreplace").decode()

    def message(self, text: str) -> str:
        return self.steady(text[: 4 * LONGEST_MESSAGE]).strip()[:LONGEST_MESSAGE]

    def place(self, error: BaseException) -> tuple[str, int] | None:
        """The innermost line of the project that the exception passed."""
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno))
        for path, line in reversed(places):
            if line and path.startswith(self.root) and "-packages/" not in path:
                return self.steady(path), line
        return None
