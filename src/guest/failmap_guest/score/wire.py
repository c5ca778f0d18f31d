"""Frames to and from failmap, which passes each message on to the other process.

A frame is its length in four bytes, little-endian, then one byte for its kind, then its text.
"""

# By name, since a fixture may patch the module.
from os import O_RDONLY, close, devnull, dup, dup2, read, write
from os import open as open_descriptor

MESSAGE, NOTE, READINGS, LISTENING = b"M", b"N", b"R", b"L"
HEADER_BYTES = 5
MIN_READ_BYTES, MAX_READ_BYTES = 1 << 14, 1 << 20


class Wire:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.unsent, self.unread = b"", bytearray()

    def add(self, kind: bytes, text: str = "") -> None:
        """Queues a frame, so that a note and its message take one system call."""
        data = text.encode("utf-8", "surrogatepass")
        self.unsent += len(data).to_bytes(4, "little") + kind + data

    def flush(self) -> None:
        while self.unsent:
            self.unsent = self.unsent[write(self.descriptor, self.unsent) :]

    def receive(self) -> bytearray:
        """The next message. It is empty once the other process has ended. failmap may have sent several at once."""
        unread = self.unread
        while True:
            end = HEADER_BYTES + int.from_bytes(unread[:4], "little")
            if len(unread) >= end:
                message = unread[HEADER_BYTES:end]
                del unread[:end]
                return message
            self.flush()
            more = read(self.descriptor, MIN_READ_BYTES if end < MIN_READ_BYTES else MAX_READ_BYTES)
            if not more:
                return bytearray()
            unread += more


def take_standard_input() -> Wire:
    """Standard input is the socket to failmap. A fresh interpreter moves it out of the script's way."""
    descriptor, null = dup(0), open_descriptor(devnull, O_RDONLY)
    dup2(null, 0)
    close(null)
    return Wire(descriptor)
