"""Tests the Python package as a user gets it.

Usage: ENVIRONMENT/bin/python tests/wheel/check_package.py    (after installing the wheel in ENVIRONMENT)
"""

from __future__ import annotations

import json
import os
import signal
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import failmap

CASES = Path(__file__).resolve().parents[2] / "fixtures" / "cases"
RIGHT = "    return [cents // people + (place < cents % people) for place in range(people)]"
WRONG = "def solve(cents, people):\n    return [cents // people] * people\n"


def start(timeout: float = 60) -> failmap.Scorer:
    return failmap.Scorer(CASES, python=sys.executable, timeout=timeout)


class Package(unittest.TestCase):
    def test_it_is_installed_typed_and_pure(self) -> None:
        folder = Path(failmap.__file__).resolve().parent
        self.assertIn(Path(sys.prefix).resolve(), folder.parents)
        self.assertEqual({file.suffix for file in folder.iterdir() if file.is_file()}, {".py", ".typed"})

    def test_a_scorer_judges_each_text_without_failmap_on_the_path(self) -> None:
        with mock.patch.dict(os.environ, PATH=os.defpath), start() as scorer:
            right, wrong = scorer.score("EX-1", f"<think>\ud800</think>{RIGHT}"), scorer.score("EX-1", WRONG)
            others = [scorer.score("EX-1", None), scorer.score("EX-1", "return 1 / 0"), scorer.score("none", RIGHT)]
        self.assertEqual((right.status, right.passed, bool(right), right.checks_passed), ("passed", True, True, 5))
        self.assertEqual((wrong.status, bool(wrong), wrong.code, wrong.checks_total), ("failed", False, WRONG, 5))
        self.assertEqual([score.status for score in others], ["no-code", "error", "not-scored"])
        with self.assertRaisesRegex(failmap.FailmapError, "closed"):
            scorer.score("EX-1", RIGHT)
        self.assertRaises(ProcessLookupError, os.kill, scorer.pid, 0)

    def test_a_batch_larger_than_the_pipes_keeps_its_order(self) -> None:
        texts = [(WRONG if place % 3 else RIGHT) + f"  # {'x' * 20_000}" for place in range(60)]
        with start() as scorer:
            scores = scorer.score_batch(("EX-1", text) for text in texts)
            self.assertEqual(scorer.score_batch([]), [])
        self.assertEqual([score.passed for score in scores], [place % 3 == 0 for place in range(60)])

    def test_threads_get_their_own_answers(self) -> None:
        with start() as scorer, ThreadPoolExecutor(4) as pool:
            passed = list(pool.map(lambda text: scorer.score("EX-1", text).passed, [RIGHT, WRONG] * 10))
        self.assertEqual(passed, [True, False] * 10)

    def test_a_dead_process_is_an_exception_and_never_a_score(self) -> None:
        for size in (1, 500):
            with start() as scorer:
                killer = threading.Timer(0.1, os.kill, (scorer.pid, signal.SIGKILL))
                killer.start()
                with self.assertRaisesRegex(failmap.FailmapError, "ended by signal 9"):
                    scorer.score_batch([("EX-1", "    while True: pass" + " " * 1000)] * size)
                killer.join()
                self.assertRaises(failmap.FailmapError, scorer.score, "EX-1", RIGHT)

    def test_an_interrupted_call_leaves_no_answer_for_the_next(self) -> None:
        with start() as scorer:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.5)
                scorer.score("EX-1", "    while True: pass")
            scorer.close()
            self.assertRaises(failmap.FailmapError, scorer.score, "EX-1", RIGHT)

    def test_a_failed_start_says_why(self) -> None:
        with self.assertRaisesRegex(failmap.FailmapError, "no-such-folder"):
            failmap.Scorer("no-such-folder", python=sys.executable)
        with self.assertRaisesRegex(failmap.FailmapError, "no-such-python"):
            failmap.Scorer(CASES, python="no-such-python")

    def test_an_unreadable_case_is_a_warning(self) -> None:
        with self.assertWarnsRegex(UserWarning, "no-such-file"):
            failmap.Scorer(CASES, "no-such-file", python=sys.executable).close()

    def test_verify_reports_findings_and_raises_when_it_verified_nothing(self) -> None:
        report = failmap.verify(CASES / "EX-1.json", python=sys.executable)
        self.assertEqual((report.ok, bool(report), report.summary["reproduced"]), (True, True, 3))
        record = json.loads((CASES / "EX-1.json").read_text("utf-8"))
        record["implementations"]["broken"]["source"] += "#"
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "case.json").write_text(json.dumps(record))
            report = failmap.verify(folder, python=sys.executable, flags=["--stage", "broken"])
        self.assertEqual((bool(report), report.exit_code, report.results[0]["verdict"]), (False, 1, "corrupt"))
        with self.assertRaisesRegex(failmap.FailmapError, "no-such-folder"):
            failmap.verify("no-such-folder", python=sys.executable)


if __name__ == "__main__":
    unittest.main()
