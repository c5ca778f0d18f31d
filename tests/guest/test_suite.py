import errno
import json
import os
from textwrap import dedent

import pytest
from failmap_guest.suite import statements
from failmap_guest.suite.failures import Normalizer, exceeded_limit, exception_chain
from failmap_guest.suite.selection import resolve

UNIT_TESTS = """
    import unittest

    class Kinds(unittest.TestCase):
        def test_fails(self):
            print("not a reply")
            raise KeyError(object())

        def test_passes(self): pass

        @unittest.skip("later")
        def test_skipped(self): pass

        @unittest.expectedFailure
        def test_xfails(self): self.fail()
"""


@pytest.fixture
def drive(run, project):
    """Runs the driver on some files, and returns each step's result by `file::name`."""

    def drive(framework, files, **changes):
        for name, text in files.items():
            (project / name).write_text(dedent(text))
        request = dict(runner=framework, root=str(project), paths=[], words=[], only_doctests=False)
        request.update(files=None, only=None, done=[], only_lists=False, keeps_bytecode=False)
        start = f"""
            from failmap_guest.suite import import_path
            import_path.remove_project()
            from failmap_guest.suite import main, with_{framework}
            main.main(with_{framework}.run, sys.argv[1])
        """
        process = run(start, json.dumps({**request, **changes}))
        messages = [message for _, message in process.replies]
        assert (messages[-1:], process.stdout) == (["finished"], "")
        return {"::".join(message["end"][0]): message["end"][1] for message in messages if "end" in message}

    return drive


def statuses(results):
    return {name.rpartition("::")[2] or name: result["status"] for name, result in results.items()}


@pytest.mark.parametrize("framework", ["unittest", "pytest"])
def test_both_frameworks_report_the_same_results(drive, framework):
    results = drive(framework, {"test_a.py": UNIT_TESTS, "test_broken.py": "import absent_module"})
    assert statuses(results) == {
        "test_fails": "failed",
        "test_passes": "passed",
        "test_skipped": "skipped",
        "test_xfails": "xfailed",
        "test_broken.py::": "uncollected",
    }
    failure = results["test_a.py::Kinds::test_fails"]
    assert (failure["exception"], failure["place"]) == ("KeyError", ["test_a.py", 7])
    assert failure["message"] == "<object object at <address>>"


@pytest.mark.parametrize("framework", ["unittest", "pytest"])
def test_only_wanted_tests_that_are_not_done_run(drive, framework):
    only = [["test_a.py", "Kinds::test_fails", 0], ["test_a.py", "Kinds::test_passes", 0]]
    results = drive(framework, {"test_a.py": UNIT_TESTS, "test_b.py": "1 / 0"}, only=only, done=only[:1])
    assert statuses(results) == {"test_passes": "passed"}


def test_unittest_reports_the_tests_that_only_pytest_would_run(drive):
    assert statuses(drive("unittest", {"test_a.py": "def test_plain(): pass"})) == {"test_plain": "needs pytest"}


def test_a_doctest_goes_on_after_a_failed_example(drive):
    results = drive("doctest", {"sums.py": '"""\n>>> 1 + 1\n3\n>>> int([][0])\n"""'}, paths=["."])
    message = "`1 + 1` printed 2\n`int([][0])` raised IndexError: list index out of range"
    assert results["sums.py::sums"]["message"] == message


def test_a_projects_module_does_not_shadow_the_standard_library(drive):
    results = drive("unittest", {"json.py": "1 / 0", "unittest.py": "1 / 0", "test_a.py": UNIT_TESTS})
    assert statuses(results)["test_passes"] == "passed"


def test_a_test_whose_id_has_changed_is_found_by_its_place():
    tests = [("a.py", "test_key[b2]", 0), ("a.py", "test_key[c3]", 1), ("a.py", "test_key[same]", 2)]
    assert resolve([["a.py", "test_key[a1]", 1], ["a.py", "test_key[same]", 0]], tests) == tests[1:]
    assert resolve([["a.py", "test_other", 0]], tests) == [None]


def test_messages_lose_paths_and_timings_but_not_a_difference_past_the_cut(monkeypatch):
    monkeypatch.setenv("HOME", "/tmp/scratch/home")
    normalizer = Normalizer("/srv/app")
    assert normalizer.message("/srv/app/a.py took 0.25s, not 0.5s") == "a.py took <time>, not 0.5s"
    assert normalizer.message("no '/tmp/scratch/home/tmp_a1b2c3d/x.csv'") == "no '<temp>/tmp<random>/x.csv'"
    assert normalizer.message("/srv/application") == "/srv/application"
    assert normalizer.message("x" * 50 + "a", 10) != normalizer.message("x" * 50 + "b", 10)


def test_a_circular_chain_of_exceptions_ends():
    first, second = KeyError(), ValueError()
    first.__cause__, second.__context__ = second, first
    assert list(exception_chain(first)) == [first, second]


def test_a_limit_counts_only_if_a_real_call_hit_it():
    with open("/dev/full", "wb") as full, pytest.raises(OSError) as real:
        os.write(full.fileno(), b"x")
    with pytest.raises(OSError) as mocked:
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (exceeded_limit(real.value), exceeded_limit(mocked.value)) == ("disk", None)


def test_a_failure_inside_a_long_statement_is_at_its_first_line(project):
    path = project / "long.py"
    path.write_text("pass\nvalues = [\n    1,\n    1 / 0,\n]\n")
    with pytest.raises(ZeroDivisionError) as raised:
        exec(compile(path.read_text(), str(path), "exec"), {})
    assert statements.in_traceback(raised.value, str(path)) == ["`values = [`"]
