"""A client of `failmap score --stream`."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
import threading
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import IO, Literal, cast

from ._command import FailmapError, command, failure

Status = Literal["passed", "failed", "error", "timeout", "no-code", "not-scored"]

# No case has an empty id, so the answer to this runs nothing, and shows that start-up is over.
_GREETING = ("", "")
_SECONDS_TO_EXIT = 5


@dataclass(frozen=True)
class Score:
    """The judgement on one sample. It is true if the sample passed."""

    task_id: str
    passed: bool
    status: Status
    result: str
    """The cause in words, such as "failed: 2 of 7 checks"."""
    code: str | None
    """The code that was found in the text."""
    checks_passed: int
    checks_total: int

    def __bool__(self) -> bool:
        return self.passed


class Scorer:
    """Keeps one failmap process ready to judge repairs of the cases in some files or folders.

    The options are those of `failmap score`, and `flags` takes any others. Threads may share a
    scorer, and take turns. After a `FailmapError` it is closed.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *more_paths: str | os.PathLike[str],
        python: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        jobs: int | None = None,
        variants: bool = False,
        flags: Sequence[str] = (),
    ) -> None:
        words = command("score", [path, *more_paths], python, timeout, jobs, flags)
        words[2:2] = ["--stream", "--variants"] if variants else ["--stream"]
        self._lock = threading.Lock()
        self._owner = os.getpid()
        # Nobody would empty a pipe, and a full one would stall the process.
        self._stderr = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        try:
            self._process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr)
        except OSError as error:
            self._stderr.close()
            raise FailmapError(f"cannot start {words[0]}: {error}") from error
        self._requests = cast("IO[bytes]", self._process.stdin)
        self._replies = cast("IO[bytes]", self._process.stdout)
        self.score(*_GREETING)
        said = self._said().decode(errors="replace").strip()
        if said:
            warnings.warn(f"failmap: {said}", stacklevel=2)

    @property
    def pid(self) -> int:
        """The id of the failmap process."""
        return self._process.pid

    def score(self, task_id: str, text: str | None) -> Score:
        """Judges what a model wrote for one task. An unknown task gives the status "not-scored"."""
        return self.score_batch([(task_id, text)])[0]

    def score_batch(self, samples: Iterable[tuple[str, str | None]]) -> list[Score]:
        """Judges pairs of a task's id and a text on every core, and gives the scores in the same order."""
        lines = [json.dumps({"task_id": task_id, "completion": text}).encode() + b"\n" for task_id, text in samples]
        if os.getpid() != self._owner:
            raise FailmapError("a Scorer cannot be used across a fork; make one in each process")
        with self._lock:
            if self._replies.closed:
                raise FailmapError("the Scorer is closed")
            # failmap stops reading while its answers wait, so a batch is sent while they are read.
            sender = threading.Thread(target=self._send, args=(lines,), daemon=True) if len(lines) > 1 else None
            try:
                if sender is None:
                    self._send(lines)
                else:
                    sender.start()
                scores = [self._receive() for _ in lines]
            except BaseException:
                # Answers that are still on their way would be taken for those of the next call.
                self._stop()
                raise
            if sender is not None:
                sender.join()
            return scores

    def close(self) -> None:
        """Ends the failmap process. Leaving a `with` block does the same."""
        if os.getpid() == self._owner:
            with self._lock:
                self._stop()

    def __enter__(self) -> Scorer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, lines: list[bytes]) -> None:
        # If the process is gone, reading its answer says so.
        with contextlib.suppress(OSError, ValueError):
            self._requests.writelines(lines)
            self._requests.flush()

    def _receive(self) -> Score:
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            raise failure("score", self._process.wait(), self._said())
        reply = json.loads(line)
        return Score(**{field.name: reply[field.name] for field in fields(Score)})

    def _said(self) -> bytes:
        self._stderr.seek(0)
        return self._stderr.read()

    def _stop(self) -> None:
        # A process that was forked from this one may hold the pipe open, so closing it is not enough.
        self._process.terminate()
        self._replies.close()
        try:
            self._process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        with contextlib.suppress(OSError):
            self._requests.close()
        self._stderr.close()
