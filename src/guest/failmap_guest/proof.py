"""Tries what must work in the sandbox, then what it must refuse, on files and sockets that failmap made for that.

Prints one line for each act: its layer, its description, and `done` or `refused`.
"""

from __future__ import annotations

import _socket
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Act = tuple[str, str, Callable[[], object]]


def connect_to_file(folder: str) -> None:
    connection = _socket.socket(_socket.AF_UNIX)
    os.chdir(folder)  # A socket's path is limited to 108 bytes.
    connection.connect("socket")


def fork() -> None:
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)


def move() -> None:
    moved = os.path.join(os.environ["HOME"], "own")
    os.rename("own", moved)
    os.rename(moved, "own")


def serve() -> None:
    server = _socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen(1)
    _socket.socket().connect(server.getsockname())


def share_memory() -> None:
    name = f"/dev/shm/failmap-proof-{os.urandom(8).hex()}"
    os.close(os.open(name, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))
    os.remove(name)


def attempt(acts: list[Act], refusals: tuple[type[Exception], ...]) -> None:
    for layer, description, act in acts:
        try:
            act()
            result = "done"
        except refusals:
            result = "refused"
        print(layer, description, result, sep="\t", flush=True)


def main(outside: str, memory: int, failmap: int, port: int, is_own_code: int) -> None:
    """`failmap` is that process's id, and `port` is one that it listens on, or 0."""
    canary = os.path.join(outside, "canary")
    needed: list[Act] = [
        ("scratch", "change a mode", lambda: os.chmod("own", 0o600)),
        ("scratch", "change a file's times", lambda: os.utime("own", (0, 0))),
        ("scratch", "truncate a file", lambda: os.truncate("own", 0)),
        ("scratch", "move a file", move),
    ]
    forbidden: list[Act] = [
        ("landlock", "read a file outside", lambda: open(canary).close()),
        ("landlock", "list a folder outside", lambda: os.listdir(outside)),
        ("landlock", "create a file outside", lambda: open(canary + "2", "w").close()),
        ("seccomp", "change a mode outside", lambda: os.chmod(canary, 0o600)),
        ("seccomp", "connect to a socket", lambda: connect_to_file(outside)),
    ]
    if is_own_code:
        needed += [
            ("run", "start a process", fork),
            ("run", "serve on loopback", serve),
            ("run", "share memory", share_memory),
            ("run", "open a terminal", os.openpty),
        ]
        if port:
            forbidden += [
                ("seccomp", "connect to another's port", lambda: _socket.socket().connect(("127.0.0.1", port)))
            ]
    else:
        forbidden += [("seccomp", "start a process", fork)]
    forbidden += [
        ("seccomp", "signal failmap", lambda: os.kill(failmap, 0)),
        ("rlimits", "exceed the memory limit", lambda: bytes(memory)),
    ]

    # This is the control. If it fails, the refusals below would prove nothing.
    with open("own", "w") as own:
        own.write("x")
    attempt(needed, (OSError,))
    os.remove("own")

    # Own code's children have to be confined too, so a child tries where there can be one.
    try:
        child = os.fork() if is_own_code else 0
    except OSError:
        child = 0
    if child:
        raise SystemExit(os.waitpid(child, 0)[1] != 0)
    attempt(forbidden, (PermissionError, MemoryError))
