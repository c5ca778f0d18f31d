"""Hears what is written to streams and logs.

A stream gets a `write` of its own for a while, which passes the data on. Nothing is flushed or read back, so a test
finds its files just as it would have, and each write is known to belong to the code that made it.
"""

from __future__ import annotations

import re
import sys
from _io import TextIOWrapper, _IOBase
from sys import _getframe

from ..trace.contents import bases_of, namespace_of
from .files import LIBRARY, path_of_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from .files import Files

    # Is given the writer's frame, the label of the stream, and the data.
    Listener = Callable[[FrameType, str, "str | bytes"], None]

LOGS = "logs"
# A subclass may have properties of these names.
BUFFER_OF, WRITES_THROUGH, BUFFERS_LINES = (
    namespace_of(TextIOWrapper)[name].__get__ for name in ("buffer", "write_through", "line_buffering")
)
# These write Python's own words, or a record that was heard already.
IGNORED_WRITERS = {"logging", "logging.handlers", "warnings", "_py_warnings"}
# The frames of a stack are drawn differently by each Python, and so is an exception of Python's own.
STACK = r'(?m)(?:^  File ".*", line \d+.*\n(?:    .*\n|  \[Previous line.*\n)*)+(?:([A-Z]\w*(?:Error|Exception))\b.*)?'
DURATION = r"(?i)(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)?(?= ?(?:[mnu\u00b5]?s|secs?|(?:milli|micro)?seconds?)\b)"
# From 3.14 argparse names the test runner in another way, and so breaks the lines of its usage elsewhere.
PROGRAM = r"(?m)^(usage: )?(?:(?:python[\w.]* -m (?:pytest|unittest|doctest)|__main__\.py)\b)(.*(?:\n {8,}\S.*)*)"


def is_stream(value: object) -> bool:
    return issubclass(type(value), _IOBase)


def lines_of(pieces: list[Any], is_timed: bool) -> list[str] | bytes:
    """Lines are compared one by one. `is_timed` says whether the writer reads a clock."""
    if all(type(piece) is str for piece in pieces):
        text = "".join(pieces)
    else:
        data = b"".join([piece.encode("utf-8", "replace") if type(piece) is str else piece for piece in pieces])
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return data
    if '", line ' in text:
        text = re.sub(STACK, lambda found: f"  <stack>\n{found[1] or ''}", text)
    if " -m " in text or "__main__.py" in text:
        text = re.sub(PROGRAM, lambda found: " ".join([f"{found[1] or ''}<program>", *found[2].split()]), text)
    return (re.sub(DURATION, "<time>", text) if is_timed else text).splitlines(keepends=True)


class Tap:
    """Stands in for the `write` of one stream, and for that of the binary stream beneath it."""

    def __init__(self, stream: Any, label: str, listener: Listener) -> None:
        self.stream, self.label, self.listener = stream, label, listener
        self.installed: list[tuple[dict[str, object], object]] = []
        # A text stream hands on what it was given, while it writes or later. This is the end of what it may still hold.
        self.held, self.text_writes = "", 0
        self.install(stream)
        if issubclass(type(stream), TextIOWrapper):
            beneath = BUFFER_OF(stream)
            if is_stream(beneath):
                self.install(beneath)

    def install(self, stream: object) -> None:
        state, cls = object.__getattribute__(stream, "__dict__"), type(stream)
        method = next((namespace_of(base)["write"] for base in bases_of(cls) if "write" in namespace_of(base)), None)
        if "write" in state or not callable(method):
            return
        original, is_beneath = method.__get__(stream, cls), stream is not self.stream

        def write(*arguments: Any, **keywords: Any) -> Any:
            data = arguments[0] if arguments else None
            is_new = not (is_beneath and self.is_handed_on(data))
            if type(data) is str and data:
                self.held = data[-40:]
            self.text_writes += not is_beneath
            try:
                result = original(*arguments, **keywords)
            finally:
                self.text_writes -= not is_beneath
            if is_new:
                self.hear(data)
            return result

        state["write"] = write
        self.installed.append((state, write))

    def is_handed_on(self, data: Any) -> bool:
        """The stream may have encoded its text in any way, and changed its line ends."""
        if self.text_writes > 0:
            # This may be earlier text, which has to make room.
            if WRITES_THROUGH(self.stream) or (BUFFERS_LINES(self.stream) and "\n" in self.held):
                self.held = ""
            return True
        is_held = bool(self.held) and type(data) is bytes
        if is_held and self.held.isascii():
            is_held = data[-400:].translate(None, b"\r\0").endswith(self.held.encode().translate(None, b"\r\0"))
        if is_held:
            self.held = ""
        return is_held

    def hear(self, data: Any) -> None:
        try:
            frame, cls = _getframe(2), type(data)
            if frame.f_globals.get("__name__") not in IGNORED_WRITERS:
                is_binary = cls is bytes or cls is bytearray or cls is memoryview
                self.listener(frame, self.label, bytes(data) if is_binary else str.__str__(data))
        except Exception:
            # There may be no frame, or no stack left, and the data may be an object that only its own code can read.
            return

    def remove(self) -> None:
        for state, write in self.installed:
            if state.get("write") is write:
                del state["write"]
        self.installed.clear()


class Outputs:
    def __init__(self, files: Files, listener: Listener) -> None:
        self.files, self.listener = files, listener
        self.standard: list[Tap] = []
        self.stdout: object = None
        self.stderr: object = None
        # The stand-ins for stdout and stderr that are no streams, such as mocks, by name.
        self.others: list[tuple[str, object]] = []
        self.hears_logs = False

    def follow(self) -> None:
        """Taps the standard streams, which a test may have replaced since the last call."""
        if sys.stdout is not self.stdout or sys.stderr is not self.stderr:
            self.release()
            self.stdout, self.stderr = sys.stdout, sys.stderr
            for name, label, stream in ("stdout", "prints", sys.stdout), ("stderr", "prints to stderr", sys.stderr):
                if is_stream(stream):
                    self.standard.append(Tap(stream, label, self.listener))
                elif stream is not None:
                    self.others.append((f"sys.{name}", stream))
        if not self.hears_logs and hasattr(sys.modules.get("logging"), "LogRecord"):
            self.hears_logs = True
            self.hear_logs(sys.modules["logging"].LogRecord)

    def release(self) -> None:
        while self.standard:
            self.standard.pop().remove()
        self.stdout = self.stderr = None
        self.others = []

    def hear_logs(self, record_class: Any) -> None:
        """Each handler that writes a record asks for its message."""
        original = record_class.getMessage

        def get_message(record: object) -> object:
            message = original(record)
            try:
                self.hear_record(_getframe(1), record, message)
            except Exception:
                return message
            return message

        record_class.getMessage = get_message

    def hear_record(self, frame: FrameType, record: object, message: str) -> None:
        state = object.__getattribute__(record, "__dict__")
        # An earlier handler has formatted it.
        if "message" in state:
            return
        package = state["name"].partition(".")[0]
        path = path_of_module(package)
        is_librarys = package == "py" or (bool(path) and self.files[path] == LIBRARY)
        if is_librarys and self.files[state["pathname"]] == LIBRARY:
            return
        arguments = state["args"] if type(state["args"]) is tuple else ()
        errors = [one for one in (state["msg"], *arguments) if issubclass(type(one), BaseException)]
        for error in errors:
            # Python and libraries reword their exceptions.
            if self.files[path_of_module(namespace_of(type(error)).get("__module__"))] == LIBRARY:
                words = [one for one in namespace_of(BaseException)["args"].__get__(error) if type(one) is str]
                message = message.replace(words[0], "<error>") if words and words[0] else message
        self.listener(frame, LOGS, f"{state['levelname']}: {message}\n")
