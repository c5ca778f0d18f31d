"""Installs one end of the link in a template, and runs its code so that the interpreter has specialized it.

It does so last, with real objects and for that end alone, since a new built-in or another class would undo it.
A worker cannot change its descriptors, and runs no script that reads standard input, so the socket stays there.
"""

from .fixture import FixtureLink, install_fixture
from .sample import SampleLink, install_sample
from .wire import MESSAGE, Wire

RUNS, CALLS = 10, 6


class Loopback(Wire):
    """Hands each message to the other end, in one process."""

    peer: "Loopback"
    sample: "SampleLink | None" = None

    def __init__(self) -> None:
        super().__init__(-1)
        # Keeps every message that this end is sent.
        self.log = Wire(-1)

    def add(self, kind: bytes, text: str = "") -> None:
        if kind == MESSAGE:
            start = len(self.peer.log.unsent)
            self.peer.log.add(kind, text)
            self.peer.unread += self.peer.log.unsent[start:]

    def flush(self) -> None:
        if self.sample:
            self.sample.send(self.sample.answer(self.sample.receive()))

    def receive(self) -> bytearray:
        if not self.unread:
            self.flush()
        return super().receive()


def solve(table: "dict[str, list[object]]", label: str) -> object:
    return [len(table["rows"]), (label, 0.5)]


def call(fixture: FixtureLink) -> None:
    fixture.join({"observations": []}, "solve", "")
    fixture.__enter__()
    inputs = [{"rows": [[number, 1], [2]]} for number in range(CALLS)]
    results = [fixture.namespace["solve"](table, "label") for table in inputs]
    fixture.send(["end", not results, "", None])


def converse() -> "tuple[bytes, bytes]":
    """What the sample and the fixture hear in one run."""
    far, near = Loopback(), Loopback()
    near.peer, far.peer, near.sample = far, near, SampleLink(far)
    near.sample.join({"solve": solve}, "solve", "")
    # Without a list of redefined classes, which `CONSTRUCTIONS` would keep for every script.
    near.sample.send(["return", None, "", None])
    call(FixtureLink(near))
    return far.log.unsent, near.log.unsent


def hearing(messages: bytes) -> Wire:
    wire = Wire(-1)
    wire.unread += messages
    return wire


def prepare_sample() -> None:
    install_sample(Wire(0))
    heard, _ = converse()
    for _run in range(RUNS):
        sample = SampleLink(hearing(heard))
        sample.join({"solve": solve}, "solve", "")
        sample.run("")


def prepare_fixture() -> None:
    install_fixture(Wire(0))
    _, heard = converse()
    for _run in range(RUNS):
        call(FixtureLink(hearing(heard)))
