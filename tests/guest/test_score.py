from collections import OrderedDict, deque
from dataclasses import dataclass
from decimal import Decimal

import pytest
from failmap_guest.score.fixture import FixtureLink
from failmap_guest.score.objects import Objects
from failmap_guest.score.preview import Preview
from failmap_guest.score.table import Table


@dataclass
class Box:
    size: int

    def fits(self, other):
        return other <= self.size


def table():
    return Table(Objects({"Box": Box}, ["Box"]))


def cross(sender, receiver, *values):
    return receiver.decode(sender.encode([None, *values]))[1:]


def test_plain_values_are_copied_with_their_types():
    values = [-(2**70), -0.0, "a\0\ud800", b"\xff", (1, [2]), {3}, Decimal("1.10"), deque([1], 2), OrderedDict(b=1)]
    copies = cross(table(), table(), *values, Box(1))
    assert repr(copies) == repr([*values, Box(1)])


def test_a_change_to_either_copy_reaches_the_other():
    ours, theirs, rows = table(), table(), [[1]]
    (copy,) = cross(ours, theirs, rows)
    copy[0].append(2)
    assert cross(theirs, ours, copy[0])[0] is rows[0]
    rows.append(3)
    cross(ours, theirs)
    assert rows == copy == [[1, 2], 3]


def test_what_one_side_has_dropped_is_forgotten_by_both():
    ours, theirs, kept = table(), table(), [[[1]], (2,)]
    cross(ours, theirs, kept)
    assert len(ours.by_number) == 4
    cross(theirs, ours)
    assert ours.by_number == theirs.by_number == {}


def test_copied_state_cannot_hide_a_method():
    box = Box(1)
    vars(box).update(fits=True, label="kept")
    assert vars(cross(table(), table(), box)[0]) == {"size": 1, "label": "kept"}


@pytest.mark.parametrize(
    "tokens",
    [
        [""],
        ["r1"],
        ["i1", "t2"],
        ["i1", "t-1"],
        ["t0", "i1", "=1"],
        ["sos.system", "k1"],
        ["sbuiltins.eval", "k1"],
        ["sobservations", "n1"],
        ["sos", "m1"],
        ["sbuiltins.type", "k1", "N", "sAny", "t0", "d", "o5"],
    ],
)
def test_the_fixture_builds_nothing_but_data(tokens):
    link = FixtureLink(None)
    link.join({"observations": []}, "", "")
    with pytest.raises((LookupError, TypeError, ValueError)):
        link.table.decode("\0".join(tokens))


def test_a_preview_of_a_call_is_short_and_runs_no_code():
    class Loud:
        def __repr__(self):
            raise AssertionError

    ring = []
    ring.append(ring)
    assert Preview().call(((1,), set(), Loud()), {"box": Box(2)}) == "solve((1,), set(), <Loud>, box=Box(size=2))"
    assert len(Preview().call((ring, list(range(10**5))), {})) < 500
