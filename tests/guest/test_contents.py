import dataclasses
import datetime
import enum
import gc
import io
import logging
import re
import weakref
from collections import OrderedDict, defaultdict, namedtuple
from types import MappingProxyType, SimpleNamespace

import pytest
from failmap_guest.trace.contents import Contents
from failmap_guest.trace.describe import MAX_PARTS, UserCode


@dataclasses.dataclass
class Place:
    path: str
    rooted: bool


class Slotted:
    __slots__ = ("given", "never")

    def __init__(self):
        self.given = 1


class Color(enum.IntEnum):
    RED = 1


class Markup(str):
    pass


class Handler(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = ["a"]


def contents(value, **options):
    user_code = UserCode()
    user_code.modules.add(__name__)
    return Contents(value, user_code, **options)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Place("/x", True), "Place(path='/x', rooted=True)"),
        (Slotted(), "Slotted(given=1)"),
        (SimpleNamespace(b=1, a={2, 1}), "SimpleNamespace(a={1, 2}, b=1)"),
        (namedtuple("Pair", "a b")(1, 2), "Pair((1, 2))"),
        (Markup("<b>"), "Markup('<b>')"),
        (Color.RED, "Color(1)"),
        ([OrderedDict(b=1), defaultdict(list, a=[]), MappingProxyType({1: 2})], "[{'b': 1}, {'a': []}, {1: 2}]"),
        ((io.StringIO("a"), bytearray(b"b")), "(StringIO('a'), b'b')"),
        (re.compile("a"), "re.compile('a', 32)"),
        (datetime.date(2020, 1, 2), "date('2020-01-02')"),
        (KeyError("a", 1), "KeyError('a', 1)"),
    ],
)
def test_what_is_inside_a_value_has_the_same_text_on_every_python(value, text):
    described = contents(value)
    assert (described.text, described.opaque) == (text, False)


def test_the_state_of_a_library_is_shown_only_on_request():
    assert contents([Handler(), logging.Filter("a")]).text == "[Handler(lines=['a']), <...>]"
    assert contents(logging.Filter("a"), inside_libraries=True).text == "Filter(name='a', nlen=1)"


def test_none_of_the_users_code_runs_and_nothing_is_kept_alive():
    calls = []

    def spy(*_):
        calls.append("called")
        return 1

    class Meta(type):
        __getattribute__ = __hash__ = __eq__ = spy

    class Base:
        pass

    class Proxy(Base, metaclass=Meta):
        __dict__ = __class__ = property(spy)
        __repr__ = __getattr__ = __len__ = spy

    class Items(list):
        __iter__ = __len__ = spy

    class Zone(datetime.tzinfo):
        utcoffset = spy

    proxy = Proxy()
    proxy.items = Items([1])
    text = contents([proxy, datetime.time(1, tzinfo=Zone()), ValueError(proxy)]).text
    assert text == "[Proxy(items=Items([1])), time('01:00:00', Zone()), ValueError(Proxy(items=Items([1])))]"
    assert calls == []
    kept = weakref.ref(Items)
    del proxy, Items
    gc.collect()
    assert kept() is None


def test_cycles_and_large_values_are_bounded():
    cycle = []
    cycle.append(cycle)
    assert contents(cycle).text == "[<cycle>]"
    assert contents(["x"] * (MAX_PARTS + 1)).is_cut
    first, second = (contents("x" * 100_000 + end).text for end in "ab")
    assert first != second
    assert len(first) < 300


def test_arrays_and_frames_are_described_by_type_and_content():
    pandas, numpy = pytest.importorskip("pandas"), pytest.importorskip("numpy")
    assert contents(numpy.array([[1, 2]], "uint8")).text == "array([1, 2], dtype=uint8, shape=(1, 2))"
    assert contents([numpy.uint8(3), numpy.float64(1)]).text == "[uint8(3), float64(1.0)]"
    frame = pandas.DataFrame({"item": ["nail", None], "count": [4, 1.5]})
    assert contents(frame).text == "DataFrame({'item': ['nail', None], 'count': [4.0, 1.5] float64}, index=range(0, 2))"
    stamps = pandas.Series(["2020-01-01"], index=["a"], dtype="datetime64[s]")
    assert contents(stamps).text == "Series(['2020-01-01T00:00:00'] datetime64[s], index=['a'], name=None)"
