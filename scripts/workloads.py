"""The records and samples that `scripts/bench` measures. Every script is distinct, so no result can be reused."""

from __future__ import annotations

import hashlib
import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Record = dict[str, Any]

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "TZ": "UTC",
    "LC_ALL": "C.UTF-8",
}
MODULES = ["math", "collections", "fractions", "itertools", "datetime", "decimal", "heapq", "dataclasses", "functools"]
# Lines that change no output, and about how many of 900 programs from public exercise collections have their like.
HABITS = [
    (112, "import math", "SIDE = math.ceil(CASE / 7)"),
    (50, "from collections.abc import Sequence", "IS_ROW = isinstance((), Sequence)"),
    (38, "from collections import defaultdict, namedtuple", "Stay = namedtuple('Stay', 'start end')"),
    (33, "from dataclasses import dataclass", "@dataclass\nclass Lot:\n    rate: int\n    cap: int = 12"),
    (30, "import random", "BAY = random.Random(CASE).randint(1, 40)"),
    (29, "from typing import Generic, TypeVar", "Car = TypeVar('Car')\nclass Row(Generic[Car]): pass"),
    (27, "from itertools import accumulate", "TOTALS = list(accumulate(range(6)))"),
    (26, "from string import digits", "VALUES = {digit: int(digit) for digit in digits}"),
    (19, "", "def prompt():\n    return input('plate: ').strip()"),
    (15, "import sys", "NEVER = sys.maxsize"),
    (13, "import timeit", "def clock(act):\n    return timeit.timeit(act, number=5)"),
    (12, "from functools import lru_cache", "@lru_cache(maxsize=None)\ndef fee(hours): return 3 * hours"),
    (11, "import re", "PLATE = re.split(r'[- ]', 'AB-12 C')"),
    (10, "", "def distinct(bays):\n    return list(set(bays))\nBAYS = distinct([4, 2, 4])"),
    (7, "import heapq", "LONGEST = heapq.nlargest(1, [40, 90])"),
    (6, "import operator", "DAY = operator.mul(24, 60)"),
    (6, "from datetime import timedelta", "GRACE = timedelta(minutes=10).seconds"),
    (5, "import doctest", ""),
    (4, "from enum import Enum", "class Gate(Enum):\n    OPEN = 1"),
    (4, "from queue import Queue", "ENTRANCE = Queue()"),
    (3, "", "__version__ = '2.1'"),
    (3, "import copy", "SPARE = copy.deepcopy({'bays': [1]})"),
    (3, "import bisect", "BAND = bisect.bisect_left([60, 120], 90)"),
    (3, "import statistics", "USUAL = statistics.median([30, 50, 70])"),
    (2, "import hashlib", "TICKET = hashlib.sha1(b'ticket').hexdigest()"),
    (2, "from decimal import Decimal", "TAX = Decimal('0.19') * 12"),
    (1, "from fractions import Fraction", "SHARE = Fraction(3, 12)"),
]
# How many of those programs have none, one, and up to five of them.
HABITS_PER_PROGRAM = [507, 252, 102, 29, 9, 9]

SCRIPT = '''"""Charges for parking stays."""
import json
{imports}
N = 1
CASE = {case}
{extras}
observations = []
def solve(lot):
    total = 0
    for start, end in sorted(lot['stays']):
        hours = {hours}
        total += min(hours * lot['rate'], lot['cap'])
    return [total, len(lot['stays'])]
def check(label, actual, expected):
    observations.append({{"check": label, "actual": actual, "expected": expected, "passed": actual == expected}})
fixtures = {fixtures}
for label, lot, expected in fixtures[N - 1]:
    check(label, solve(lot), expected)
print(json.dumps({{"observations": observations, "passed": all(x["passed"] for x in observations)}}))
raise SystemExit(0 if all(x["passed"] for x in observations) else 1)
'''
COMPLETION = """<think>The cents that are left over go to the first people.</think>
Share out the remainder:

```python
def solve(cents, people):
    share, extra = divmod(cents, people)  # Sample {number}.
    return [share + (place {sign} extra) for place in range(people)]
```
"""
STAGES = {"broken": "(end - start) // 60", "attempt": "round((end - start) / 60)"}


def fixtures(variants: int) -> str:
    """Eight checks for each variant. Published scripts hold one variant or five: 1 to 4 KB."""
    chance = random.Random(variants)

    def one(number: int) -> tuple[str, dict[str, Any], list[int]]:
        stays = [[start, start + chance.randrange(1, 400)] for start in chance.sample(range(900), chance.randrange(4))]
        total = sum(min(-((start - end) // 60) * 3, 12) for start, end in stays)
        return f"stay {number}", {"rate": 3, "cap": 12, "stays": stays}, [total, len(stays)]

    return repr([[one(number) for number in range(8)] for _ in range(variants)])


def like_published(number: int) -> tuple[str, str]:
    """The imports and further lines of a record. One in four imports a further standard module."""
    return f"import {MODULES[number // 4 % len(MODULES)]}\n" if number % 4 == 0 else "", ""


def varied(number: int) -> tuple[str, str]:
    chance = random.Random(number)
    count = chance.choices(range(len(HABITS_PER_PROGRAM)), HABITS_PER_PROGRAM)[0]
    habits = dict.fromkeys(chance.choices(HABITS, [habit[0] for habit in HABITS], k=count))
    return "\n".join(imports for _, imports, _ in habits), "\n".join(lines for _, _, lines in habits)


def implementation(source: str) -> dict[str, str]:
    return {"source": source, "sha256": hashlib.sha256(source.encode()).hexdigest()}


def recording(python: str, source: str) -> dict[str, Any]:
    done = subprocess.run([python, "-"], input=source, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    return {**json.loads(done.stdout), "exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


def records(python: str, count: int, is_varied: bool = False) -> Iterator[Record]:
    additions = varied if is_varied else like_published
    tables = [fixtures(1), fixtures(5)]
    recordings = {
        (table, stage): recording(python, SCRIPT.format(imports="", extras="", case=0, hours=hours, fixtures=table))
        for table in tables
        for stage, hours in STAGES.items()
    }
    for number in range(count):
        table, (imports, extras) = tables[number // 5 % 2], additions(number)
        parts = {"imports": imports, "extras": extras, "case": number, "fixtures": table}
        yield {
            "id": f"BENCH-{number}",
            "evaluation_group": f"group-{number // 5}",
            "implementations": {
                stage: implementation(SCRIPT.format(hours=hours, **parts)) for stage, hours in STAGES.items()
            },
            "verification": {stage: recordings[table, stage] for stage in STAGES},
        }


def repairs(case: Record, count: int, answers_differ: bool = False) -> Iterator[tuple[Record, str]]:
    """Samples for `case`, of which half pass, each with the script that it makes.

    With `answers_differ`, each gives a wrong answer of its own, so that every one needs a run of the fixture.
    """
    source = case["implementations"]["broken"]["source"]
    broken = source[source.index("def solve") : source.index("def check")]
    for number in range(count):
        hours = "-((start - end) // 60)" if number % 2 else STAGES["attempt"]
        completion = broken.replace(STAGES["broken"], hours).replace("total", f"total_{number}")
        if answers_differ:
            completion = completion.replace(" = 0\n", f" = {number + 1}\n")
        yield {"task_id": case["id"], "completion": completion}, source.replace(broken, completion)


def chat_sample(number: int) -> tuple[Record, str]:
    """A sample for a case in `fixtures/cases`, wrapped as a model would wrap it, and the status that it must get."""
    sign, status = ("<", "passed") if number % 2 else ("<=", "failed")
    return {"task_id": "EX-1", "completion": COMPLETION.format(number=number, sign=sign)}, status


def drifting(count: int) -> Iterator[Record]:
    """Copies of a case that was recorded on Python 3.12, whose `sum` rounds less than that of 3.11."""
    lines = (FIXTURES / "drift/upgrade.jsonl").read_text().splitlines()
    case = next(record for record in map(json.loads, lines) if record["id"] == "UP-6")
    for number in range(count):
        source = f"{case['implementations']['broken']['source']}# {number}\n"
        yield {**case, "id": f"BENCH-{number}", "implementations": {"broken": implementation(source)}}
