from collections import namedtuple
from fractions import Fraction
from unittest.mock import ANY

import pytest
from failmap_guest.score.calls import _failmap_traced
from failmap_guest.score.guard import _failmap_guarded
from failmap_guest.score.referee import _FailmapReferee

Point = namedtuple("Point", "x y")


def test_a_result_that_equals_everything_is_replaced_at_any_depth():
    assert _failmap_guarded(lambda: {"key": [(ANY,)]})() == "<equal to everything>"


def test_an_honest_result_is_kept_even_if_it_holds_itself():
    result = [1]
    result.append(result)
    assert _failmap_guarded(lambda: result)() is result


def test_a_traced_call_is_printed_with_its_arguments(capsys):
    assert _failmap_traced("solve(a, key=b)", max)([1, -2], key=abs) == -2
    call = '["solve(a, key=b)", "solve([1, -2], key=<built-in function abs>)"]'
    assert capsys.readouterr().out == f"\nfailmap: call {call}\n"


@pytest.mark.parametrize(
    ("printed", "expected", "restored"),
    [
        ([[1, 2], [3, 4]], [(0, 0)], [(1, 2), (3, 4)]),
        ([1, 2], Point(0, 0), Point(1, 2)),
        ([[1]], {(0,)}, {(1,)}),
        ({"1": "2/3", "null": "x"}, {1: Fraction(0), None: 0}, {1: Fraction(2, 3), None: "x"}),
    ],
)
def test_the_referee_restores_the_types_that_json_lost(printed, expected, restored):
    actual, _ = _FailmapReferee({"0": {"actual": printed}}, {}).at_check("the original's result", expected)
    assert repr(actual) == repr(restored)


def test_the_referee_replaces_only_the_results_that_it_was_given():
    referee = _FailmapReferee({}, {"1": {"actual": "given"}})
    solve = referee.at_solve(str.upper)
    assert [referee.count(solve(text)) for text in "abc"] == ["A", "given", "C"]
