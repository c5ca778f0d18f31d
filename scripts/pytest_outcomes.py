"""A pytest plugin for try-projects. It writes how each test ended to the file that `OUTCOMES_FILE` names."""

from __future__ import annotations

import json
import os
import re
from typing import Any

# Each test's outcomes, one for each phase that tells something, and the message of its failure.
endings: dict[str, tuple[str, str]] = {}


def note(report: Any) -> None:
    outcome = ("x" if hasattr(report, "wasxfail") else "") + report.outcome
    crash = getattr(report.longrepr, "reprcrash", None)
    message = re.sub(r"0x[0-9a-f]+", "0x", crash.message) if crash and report.failed else ""
    exception = re.match(r"[\w.]*", message)
    words = [report.when, outcome, exception.group() if exception else ""]
    outcomes, messages = endings.get(report.nodeid, ("", ""))
    endings[report.nodeid] = (" ".join(filter(None, [outcomes, *words])), messages + message)


def pytest_runtest_logreport(report: Any) -> None:
    # Subtests that pass are reported only by some versions of pytest.
    if not report.passed or (report.when == "call" and not hasattr(report, "context")):
        note(report)


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        note(report)


def pytest_unconfigure() -> None:
    with open(os.environ["OUTCOMES_FILE"], "w") as file:
        json.dump(endings, file)
