"""A client of `failmap verify --format json`."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ._command import FailmapError, command, failure


@dataclass(frozen=True)
class Report:
    """What `verify` found, with the lists and counts of the JSON report. It is true if `ok` is."""

    ok: bool
    """Whether all input was read, and every stage reproduced or is accepted by a baseline."""
    exit_code: int
    summary: dict[str, int]
    results: list[dict[str, Any]] = field(repr=False)
    problems: list[dict[str, Any]]
    notes: list[str]

    def __bool__(self) -> bool:
        return self.ok


def verify(
    path: str | os.PathLike[str],
    *more_paths: str | os.PathLike[str],
    python: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    flags: Sequence[str] = (),
) -> Report:
    """Runs every stage of the cases in some files or folders, and compares it with its recording.

    The options are those of `failmap verify`, and `flags` takes any others. A finding is in the
    report. `FailmapError` means that nothing was verified, or that the run did not finish.
    """
    words = command("verify", [path, *more_paths], python, timeout, jobs, flags)
    words.insert(2, "--format=json")
    try:
        run = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise FailmapError(f"cannot start {words[0]}: {error}") from error
    report = json.loads(run.stdout) if run.returncode in (0, 1, 2) and run.stdout else None
    if report is None or (run.returncode == 2 and not report["results"]):
        raise failure("verify", run.returncode, run.stderr)
    parts = {name: report[name] for name in ("summary", "results", "problems", "notes")}
    return Report(ok=run.returncode == 0, exit_code=run.returncode, **parts)
