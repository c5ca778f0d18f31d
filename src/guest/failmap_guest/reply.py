"""The channel on which guest code answers failmap. reply.rs reads it.

Replies share stdout with whatever else the process prints, so each is a marked line of JSON.
"""

# The user's code may replace `os.write`.
from os import write

MARKER = b"\n\0failmap "


class Channel:
    """`descriptor` is stdout, or a copy of it that was made before the user's code could redirect it."""

    def __init__(self, descriptor: int = 1) -> None:
        self.descriptor = descriptor

    def send(self, json: str) -> None:
        """Takes JSON as text on one line, because some callers cannot afford to import `json`."""
        self.write(MARKER + json.encode("utf-8", "replace") + b"\n")

    def write(self, data: bytes) -> None:
        """Writes ordinary output."""
        while data:
            data = data[write(self.descriptor, data) :]
