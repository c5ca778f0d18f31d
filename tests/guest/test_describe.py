import enum
from collections import OrderedDict, deque
from datetime import date
from decimal import Decimal
from ipaddress import ip_address

import pytest
from failmap_guest.trace.describe import MAX_PARTS, Description, UserCode


class Color(enum.IntEnum):
    RED = 1


def describe(value, attributes=()):
    user_code = UserCode()
    user_code.modules.add(__name__)
    user_code.attributes.update(attributes)
    return Description(value, user_code)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([1, 2.5, None, b"x", ("a",)], "[1, 2.5, None, b'x', ('a',)]"),
        ({"b", "a"}, "{'a', 'b'}"),
        (OrderedDict(b=1, a=2), "{'b': 1, 'a': 2}"),
        (deque([1]), "deque([1])"),
        (Color.RED, "Color(1)"),
        (date(2020, 1, 2), "date('2020-01-02')"),
        (Decimal("1.50"), "Decimal('1.50')"),
        (ip_address("::ffff:1.2.3.4"), "IPv6Address(0xffff01020304)"),
        (ValueError("bad <x at 0x7f12>"), "ValueError: bad <x at 0x...>"),
        ("it's\n\U0001fae8", '"it\'s\\n\U0001fae8"'),
    ],
)
def test_a_value_has_the_same_text_on_every_python(value, text):
    description = describe(value)
    assert (description.text, description.opaque) == (text, False)


def test_an_integer_too_long_for_repr_is_still_described():
    assert describe(1 << 20000).text == "0x1" + "0" * 5000


def test_describing_runs_none_of_the_users_code():
    calls = []

    class Watched(list):
        __repr__ = __iter__ = __getattribute__ = lambda self, *_: calls.append("called")

    class Plain:
        __repr__ = __getattribute__ = lambda self, *_: calls.append("called")

    plain = Plain()
    plain.shown, plain.private = Watched([1]), 2
    assert describe(plain, ["shown"]).text == "Plain(shown=[1])"
    assert calls == []


def test_whatever_is_left_out_makes_the_description_opaque():
    cycle = []
    cycle.append(cycle)
    for value in cycle, ["x"] * (MAX_PARTS + 1), object():
        description = describe(value)
        assert description.opaque
        assert "<...>" in description.text
