"""Uses `failmap run` at a pseudo-terminal, as a person would: terminal.py FAILMAP"""

from __future__ import annotations

import os
import pty
import select
import sys
import time
from pathlib import Path

TIMEOUT = 2
CTRL_C = "\x03"


class Terminal:
    """A program whose controlling terminal and three streams are a new pseudo-terminal."""

    def __init__(self, command: list[str], source: str) -> None:
        Path("mine.py").write_text(source)
        self.unread = b""
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            os.execv(command[0], [*command, "mine.py"])

    def read_until(self, text: str) -> bytes:
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], 300)[0], f"no {text!r} in {self.unread!r}"
            try:
                self.unread += os.read(self.master, 4096)
            except OSError:
                raise AssertionError(f"it ended without {text!r}, after {self.unread!r}") from None
        before, _, self.unread = self.unread.partition(text.encode())
        return before

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def exit_code(self) -> int:
        status = os.waitpid(self.pid, 0)[1]
        assert os.WIFEXITED(status)
        return os.WEXITSTATUS(status)


PROBE = """
import os, sys
try:
    os.close(os.open("/dev/tty", os.O_RDWR))
    print("opened the terminal")
except OSError:
    pass
print([os.isatty(stream) for stream in range(3)])
for n in range(4):
    print(n, end="", file=sys.stderr if n % 2 else sys.stdout, flush=True)
print("\\x1b]0;title\\x07 done")
"""


def main(failmap: str) -> None:
    run = [failmap, "run", "--python", sys.executable]
    control = Terminal([sys.executable], PROBE)
    assert control.read_until(" done") == b"opened the terminal\r\n[True, True, True]\r\n0123\x1b]0;title\x07"
    assert control.exit_code() == 0
    probe = Terminal(run, PROBE)
    assert probe.read_until(" done") == b"[False, False, False]\r\n0123\\x1b]0;title\\x07"
    assert probe.exit_code() == 0

    slow = Terminal([*run, "--timeout", str(TIMEOUT)], "n = 21\nbreakpoint()\nimport time\ntime.sleep(600)\n")
    assert b"> case.py(" in slow.read_until("(Pdb) ")
    time.sleep(TIMEOUT * 1.1)  # Waiting at the prompt for longer than the limit is what is tested.
    slow.type("p n * 2\n")
    slow.read_until("42")
    slow.type("c\n")
    slow.read_until("the time limit")
    assert slow.exit_code() == 137

    waits = "import time\nprint('ready')\ntime.sleep(600)\n"
    interrupted = Terminal([*run, "--timeout", "600"], waits)
    interrupted.read_until("ready")
    interrupted.type(CTRL_C)
    interrupted.read_until("KeyboardInterrupt")
    assert interrupted.exit_code() == 130

    deaf = Terminal([*run, "--timeout", "600"], f"import signal\nsignal.signal(2, lambda *_: print('no'))\n{waits}")
    deaf.read_until("ready")
    # Two presses count only if they come close together, so it presses until the run has ended.
    while os.waitid(os.P_PID, deaf.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        deaf.type(CTRL_C)
        time.sleep(0.2)
    assert deaf.exit_code() == 130


if __name__ == "__main__":
    main(sys.argv[1])
