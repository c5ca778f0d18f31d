"""Holds failmap's readers to Python's own `json` and `repr`, on seeded random values.

Usage: oracle.py FAILMAP values|mutations|pages [SEED]
"""

from __future__ import annotations

import hashlib
import json
import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

CHARACTERS = "ab 1  '\"\\`|/#[]{},:\t\n\r\0\x1b\x7f\x85\xa0é\u2028\u202e\ufeff日\U0001f600\ud800\udbff\udc00\udfff"
FLOATS = [0.0, -0.0, 1.0, 1e16, 1e-5, 1e22, 5e-324, sys.float_info.max, float("inf"), float("-inf"), float("nan")]
SOURCE = "pass\n"
DIGEST = hashlib.sha256(SOURCE.encode()).hexdigest()
STAGES = json.dumps({"broken": {"source": SOURCE, "sha256": DIGEST}})


def scalar(rng: random.Random) -> object:
    choices: list[object] = [
        rng.choice([None, True, False]),
        rng.randint(-9, 9),
        rng.choice([-1, 1]) * (rng.choice([2**53, 2**63, 10**18, 10**400]) + rng.randint(-2, 2)),
        rng.choice(FLOATS),
        struct.unpack("d", struct.pack("Q", rng.getrandbits(64)))[0],
        round(rng.uniform(-1e4, 1e4), rng.randint(0, 6)),
        "".join(rng.choices(CHARACTERS, k=rng.randint(0, 20))),
    ]
    return rng.choice(choices)


def value(rng: random.Random, depth: int = 3) -> object:
    kind = rng.randrange(6) if depth else 5
    if kind > 2:
        return scalar(rng)
    items = [value(rng, depth - 1) for _ in range(rng.randrange(4))]
    choices: list[object] = [items, tuple(items), {scalar(rng): item for item in items}]
    return choices[kind]


def exact(loaded: object) -> str:
    """Tells 1 from 1.0 and True, and 0.0 from -0.0, and makes NaN equal to itself."""
    return json.dumps(loaded)


def convert(failmap: str, files: list[bytes]) -> dict[str, str]:
    """The line that failmap writes for each id."""
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(files):
            Path(folder, str(number)).write_bytes(content)
        done = subprocess.run([failmap, "list", folder, "--format", "jsonl"], capture_output=True, check=False)
    assert done.returncode in (0, 2), done.stderr
    return {json.loads(line)["id"]: line for line in done.stdout.decode().splitlines()}


def record(number: int, text: str) -> str:
    return f'{{"id": "{number}", "implementations": {STAGES}, "value": [{text}], "end": 0}}'


def values(failmap: str, rng: random.Random) -> int:
    """What Python writes is read, and written back as Python would."""
    texts = [json.dumps(value(rng), indent=rng.choice([None, 1])) for _ in range(3000)]
    records = [record(number, text) for number, text in enumerate(texts)]
    lines = convert(failmap, ["\n".join(records).encode()])
    for number, text in enumerate(records):
        assert exact(json.loads(lines[str(number)])) == exact(json.loads(text)), text
    return len(records)


def mutations(failmap: str, rng: random.Random) -> int:
    """Slightly wrong JSON is accepted exactly when Python accepts it."""
    records = []
    for number in range(2000):
        text = json.dumps(value(rng, 2))
        at = rng.randrange(len(text) + 1)
        inserted = rng.choice(["", *'"\\,:[]{}0-+.eEu \t\n\x01é', "NaN", "\\ud800"])
        records.append(record(number, text[:at] + inserted + text[at + rng.randrange(2) :]))
    lines = convert(failmap, [text.encode() for text in records])
    for number, text in enumerate(records):
        try:
            wanted = exact(json.loads(text))
        except ValueError:
            wanted = None
        line = lines.get(str(number))
        assert (line and exact(json.loads(line))) == wanted, text
    return len(records)


def pages(failmap: str, rng: random.Random) -> int:
    """A table of `repr`s gives what `json.dumps` would have, however its cells are set apart."""
    files, tables = [], []
    for number in range(1000):
        tick, gap = rng.choice(["`", ""]), rng.choice(["\t", "\t", "    ", " ", " | "])
        rows = [(f"case {rng.randrange(9)}", value(rng), value(rng), rng.random() < 0.5) for _ in range(3)]
        cells = [
            [label, f"{tick}{actual!r}{tick}", f"{tick}{expected!r}{tick}", "Passed" if passed else "Failed"]
            for label, actual, expected, passed in rows
        ]
        table = "\n".join(gap.join(row) for row in [["Boundary fixture", "Actual", "Expected", "Outcome"], *cells])
        parts = [f"FA-{number} / Values / Open access", "1 / The failure", "Exit 1", SOURCE, table]
        files.append("\n\n".join([*parts, f"SHA-256 / {DIGEST}", f"Case digest / {DIGEST}"]).encode())
        tables.append([dict(zip(["check", "actual", "expected", "passed"], row)) for row in rows])
    lines = convert(failmap, files)
    for number, checks in enumerate(tables):
        assert f"FA-{number}" in lines, files[number].decode()
        read = json.loads(lines[f"FA-{number}"])["verification"]["broken"]["observations"]
        assert exact(read) == exact(json.loads(json.dumps(checks))), files[number].decode()
    return len(tables)


if __name__ == "__main__":
    check = {"values": values, "mutations": mutations, "pages": pages}[sys.argv[2]]
    print(check(sys.argv[1], random.Random(sys.argv[3] if len(sys.argv) > 3 else "1")), "agree")
