"""Runs the link's code in a template, so that the interpreter has specialized it before any worker is forked."""

from .fixture import FixtureLink
from .sample import SampleLink
from .wire import MESSAGE, Wire

CALLS = 30


class Loopback(Wire):
    """Hands each message to the other end, in one process."""

    peer: "Loopback"
    sample: "SampleLink | None" = None
    inbox = b""

    def add(self, kind: bytes, text: str = "") -> None:
        if kind == MESSAGE:
            self.peer.inbox = text.encode()

    def receive(self) -> bytes:
        if self.sample and not self.inbox:
            self.sample.send(self.sample.answer(self.sample.receive()))
        message, self.inbox = self.inbox, b""
        return message


def rehearse() -> None:
    near, far = Loopback(-1), Loopback(-1)
    near.peer, far.peer = far, near
    near.sample = SampleLink(far, {"solve": lambda rows, label: [len(rows), (label, 0.5)]}, "solve", "")
    near.sample.send(["return", None, "", None])
    fixture = FixtureLink(near, {"observations": []}, "solve", "", "", False)
    fixture.__enter__()
    for number in range(CALLS):
        fixture.namespace["solve"]({"rows": [[number, 1], [2]]}, "label")
