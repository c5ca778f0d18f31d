"""How `scripts/bench` measures: contenders that race each other, and samples of a running failmap."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from workloads import ENVIRONMENT

CORES = len(os.sched_getaffinity(0))
# A way that starts an interpreter for each script gets this many: more would only take longer.
SLOW_SCRIPTS = 200
ONE_PROCESS = """
import json, sys
for line in open(sys.argv[1]):
    try:
        exec(compile(json.loads(line), "case.py", "exec"), {"__name__": "__main__"})
    except SystemExit:
        pass
"""

if TYPE_CHECKING:
    # Does some work, and tells how many scripts that was.
    Contender = Callable[[], int]


def save(path: str, rows: Iterable[object]) -> str:
    with open(path, "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def require_all_ran(stdout: bytes, count: int) -> int:
    if stdout.count(b'{"observations"') != count:
        sys.exit("error: not every script ran outside failmap")
    return count


def xargs(scripts: list[str], pythons: Sequence[str], *wrapper: str) -> Contender:
    folder = Path(tempfile.mkdtemp(dir="."))
    names = [f"{number}.py" for number in range(min(len(scripts), SLOW_SCRIPTS // len(pythons)))]
    for name, source in zip(names, scripts):
        (folder / name).write_text(source)

    def run(python: str) -> int:
        command = [shutil.which("xargs") or "xargs", "-n1", f"-P{CORES}", *wrapper, python]
        listed = "\n".join(names).encode()
        done = subprocess.run(command, input=listed, cwd=folder, env=ENVIRONMENT, capture_output=True, check=False)
        return require_all_ran(done.stdout, len(names))

    return lambda: sum(map(run, pythons))


def one_process(scripts: list[str], pythons: Sequence[str]) -> Contender:
    """The limit for any runner: one interpreter for each core executes the scripts with nothing between them."""
    folder = tempfile.mkdtemp(dir=".")
    shares = [save(f"{folder}/{core}", scripts[core::CORES]) for core in range(CORES)]

    def run(python: str) -> int:
        children = []
        for share in shares:
            with open(f"{share}.out", "wb") as out:
                children.append(subprocess.Popen([python, "-c", ONE_PROCESS, share], env=ENVIRONMENT, stdout=out))
        for child in children:
            child.wait()
        return require_all_ran(b"".join(Path(f"{share}.out").read_bytes() for share in shares), len(scripts))

    return lambda: sum(map(run, pythons))


def failmap(command: Sequence[str], count: int, exit_code: int = 0, **variables: str) -> Contender:
    def run() -> int:
        done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, check=False)
        if done.returncode != exit_code:
            sys.exit(f"error: failmap exited with {done.returncode}: {(done.stdout + done.stderr).decode()[-600:]}")
        return count

    return run


class Pace(NamedTuple):
    """Medians over the rounds of a race."""

    per_second: float
    # To the first contender, within a round.
    ratio: float


def race(contenders: Sequence[Contender], rounds: int) -> list[Pace]:
    """The contenders take turns, so that a change in load affects them alike."""
    rates: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for own, contender in zip(rates, contenders):
            start = time.monotonic()
            own.append(contender() / (time.monotonic() - start))
    return [Pace(statistics.median(own), statistics.median(a / b for a, b in zip(own, rates[0]))) for own in rates]


class Footprint(NamedTuple):
    own_peak_mib: float
    children_mib: float
    descriptors: int


def footprint(pid: int) -> Footprint:
    """Every process of the warm engine is a child of failmap. Their PSS counts a shared page once."""
    try:
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [child for file in lists for child in read_or_empty(file).split()]
        descriptors = len(os.listdir(f"/proc/{pid}/fd"))
    except OSError:
        children, descriptors = [], 0
    shared = sum(mebibytes(f"/proc/{child}/smaps_rollup", "Pss") for child in children)
    return Footprint(mebibytes(f"/proc/{pid}/status", "VmHWM"), shared, descriptors)


def mebibytes(file: str, field: str) -> float:
    kibibytes = read_or_empty(Path(file)).partition(f"\n{field}:")[2].split()
    return int(kibibytes[0]) / 1024 if kibibytes else 0


def read_or_empty(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:  # The process or thread has just ended.
        return ""
