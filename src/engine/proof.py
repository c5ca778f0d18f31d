"""Try what must work in the sandbox, then what it must refuse, on files that failmap made for the purpose.

Prints one line per act: its layer, its description, and `done` or `refused`.
"""

import _socket
import os

OUTSIDE = "@OUTSIDE@"
MEMORY = int("@MEMORY@")
CANARY = os.path.join(OUTSIDE, "canary")


def connect() -> None:
    connection = _socket.socket(_socket.AF_UNIX)
    os.chdir(OUTSIDE)  # A socket's path is limited to 108 bytes.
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


# The control: if this fails, refusals below would prove nothing.
with open("own", "w") as own:
    own.write("x")
for description, need in [
    ("change a mode", lambda: os.chmod("own", 0o600)),
    ("change a file's times", lambda: os.utime("own", (0, 0))),
    ("truncate a file", lambda: os.truncate("own", 0)),
    ("move a file", move),
]:
    try:
        need()  # type: ignore[no-untyped-call]
        result = "done"
    except OSError:
        result = "refused"
    print("scratch", description, result, sep="\t")
os.remove("own")

for layer, description, act in [
    ("landlock", "read a file outside", lambda: open(CANARY).close()),
    ("landlock", "list a folder outside", lambda: os.listdir(OUTSIDE)),
    ("landlock", "create a file outside", lambda: open(CANARY + "2", "w").close()),
    ("seccomp", "change a mode outside", lambda: os.chmod(CANARY, 0o600)),
    ("seccomp", "connect to a socket", connect),
    ("seccomp", "start a process", fork),
    ("seccomp", "signal failmap", lambda: os.kill(os.getppid(), 0)),
    ("rlimits", "exceed the memory limit", lambda: bytes(MEMORY)),
]:
    try:
        act()  # type: ignore[no-untyped-call]
        result = "done"
    except (PermissionError, MemoryError):
        result = "refused"
    print(layer, description, result, sep="\t")
