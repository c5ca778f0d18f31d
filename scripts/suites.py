"""The part of `scripts/bench` that measures `drift --tests` beside plain pytest, in processor time."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

TESTS_PER_FILE = 20
LIBRARY = """\
import ntpath
import pkgutil
from pathlib import PurePath


def work(size):
    return sum(range(20_000 + size))


def kind(name):
    return PurePath(name).suffix or "misc"


def is_rooted(path):
    return ntpath.isabs(path)


def is_installed(name):
    return bool(pkgutil.find_loader(name))
"""
# Each holds on Python 3.12 and not on 3.14, for a cause of its own.
CHANGING = ["kind('a.') == 'misc'", "is_rooted('/a')", "is_installed('os')"]


class Cost(NamedTuple):
    cpu_seconds: float
    # Of the largest single process.
    peak_mib: float
    stdout: bytes


def project(tests: int, changing_of_ten: int) -> Path:
    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    (folder / "tests").mkdir()
    (folder / "core.py").write_text(LIBRARY)
    claims = [CHANGING[number % len(CHANGING)] if number < changing_of_ten else "True" for number in range(10)]
    lines = [f"def test_{n}(): assert work({n}) and {claims[n % 10]}\n" for n in range(TESTS_PER_FILE)]
    for number in range(tests // TESTS_PER_FILE):
        (folder / f"tests/test_{number}.py").write_text("".join(["from core import *\n", *lines]))
    return folder


def cost(command: Sequence[str], folder: Path) -> Cost:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        stdout = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.WEXITSTATUS(status)
    if child.returncode > 1:
        sys.exit(f"error: {command[0]} exited with {child.returncode}")
    return Cost(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, stdout)


def row(binary: str, pythons: Sequence[str], tests: int, changing_of_ten: int) -> list[str]:
    folder, changing = project(tests, changing_of_ten), tests * changing_of_ten // 10
    pytest = ["-B", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    plain = sum(cost([python, *pytest], folder).cpu_seconds for python in pythons)
    ours = cost([binary, "drift", "--tests", "--format=json", *(f"--python={python}" for python in pythons)], folder)
    report = json.loads(ours.stdout)
    if sum(len(cause["stages"]) for cause in report["causes"]) != changing:
        sys.exit(f"error: failmap did not explain exactly {changing} changed tests")
    figures = [f"{plain:.1f}", f"{ours.cpu_seconds:.1f}", f"{ours.cpu_seconds / plain:.1f}x", f"{ours.peak_mib:.0f}"]
    return [f"{tests:,} tests, of which {changing:,} change", *figures]
