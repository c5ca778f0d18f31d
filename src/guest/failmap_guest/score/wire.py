"""Frames to and from failmap, which passes each message on to the other process.

A frame is its length in four bytes, little-endian, then one byte for its kind, then its text.
"""

import os

MESSAGE, NOTE, LISTENING = b"M", b"N", b"L"
HEADER_BYTES = 5
READ_BYTES = 1 << 14


class Wire:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.unsent = b""

    def add(self, kind: bytes, text: str = "") -> None:
        """Queues a frame, so that a note and its message take one system call."""
        data = text.encode("utf-8", "surrogatepass")
        self.unsent += len(data).to_bytes(4, "little") + kind + data

    def flush(self) -> None:
        while self.unsent:
            self.unsent = self.unsent[os.write(self.descriptor, self.unsent) :]

    def receive(self) -> bytes:
        """The next message. It is empty once the other process has ended."""
        self.flush()
        data = self.read_up_to(bytearray(os.read(self.descriptor, READ_BYTES)), HEADER_BYTES)
        return bytes(self.read_up_to(data, HEADER_BYTES + int.from_bytes(data[:4], "little"))[HEADER_BYTES:])

    def read_up_to(self, data: bytearray, length: int) -> bytearray:
        while len(data) < length:
            more = os.read(self.descriptor, min(length - len(data), 1 << 20))
            if not more:
                return bytearray()
            data += more
        return data
