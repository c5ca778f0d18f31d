import json
from textwrap import dedent

import pytest

SHOP = """
    import asyncio, collections, contextlib, email.message, functools, os, time, uuid
    from xml.etree import ElementTree

    class Cart:
        def fill(self, prices):
            self.due = len([price for price in prices])
            prices.clear()

    def refuse(n):
        try:
            raise ValueError(f"no {n}")
        finally:
            n += 1

    def divide(n):
        with contextlib.nullcontext():
            return 1 / n

    def pairs():
        yield 1
        yield from [2, None]

    async def later(n):
        await asyncio.sleep(0)
        return n

    async def stream():
        yield await later(1)

    def save(path):
        with open(path + ".new", "w") as file:
            file.write("text")
        os.replace(path + ".new", path)

    def stamp(): return [time.time(), str(uuid.uuid4()), repr(object()), __file__]
    def lazy(items):
        items.append(0)
        return (1 // n for n in items[:2])
    def send(port): port.send(str(port) and 1, to="a")
    def made():
        message = email.message.EmailMessage()
        message["Subject"] = "s"
        ordered = collections.OrderedDict(b=1, a=2)
        return ElementTree.Element("a", x="1"), message, functools.partial(double, 1), iter([1]), ordered
    def double(n): return 2 * n
    def busy(): return sum(double(n) for n in range(100_000))
"""


@pytest.fixture
def watch(run, project):
    """Runs the statements as one test, and returns each call as `name(arguments) outcome`."""

    def watch(statements, framework="unittest", before=""):
        body = "".join(f"        {line}\n" for line in dedent(statements).splitlines())
        head = "import unittest\nfrom shop import *\nclass T(unittest.TestCase):\n    def test_a(self):\n"
        (project / "shop.py").write_text(dedent(SHOP))
        (project / "test_a.py").write_text(head + body)
        request = dict(runner=framework, root=str(project), paths=[], words=[], only_doctests=False, files=None)
        request.update(only=None, done=[], only_lists=False, keeps_bytecode=False)
        request.update(watch={"suite_size": None, "in_full": True, "is_deep": False})
        start = f"""
            from failmap_guest.suite import import_path
            import_path.remove_project()
            from failmap_guest.suite import watched, with_{framework}
            {before}
            watched.main(with_{framework}.run, sys.argv[1])
        """
        (result,) = [message["end"][1] for _, message in run(start, json.dumps(request)).replies if "end" in message]
        assert result["status"] == "passed", result
        names, texts = [one[0][2] for one in result["calls"]["definitions"]], dict(result["calls"]["texts"])
        return [f"{names[call[0]]}({texts[call[2]]}) {texts[call[3]]}" for call in result["calls"]["calls"]]

    return watch


@pytest.mark.parametrize("framework", ["unittest", "pytest"])
def test_every_python_reports_the_same_outcomes(watch, framework):
    statements = """
        Cart().fill([5, 6])
        self.assertRaises(ValueError, refuse, 1)
        self.assertRaises(ZeroDivisionError, divide, 0)
        list(pairs()), next(pairs())
        async def read(): return [item async for item in stream()]
        asyncio.run(read())
        save(os.path.expanduser("~/a"))
        stamp()
    """
    assert watch(statements, framework) == [
        "fill(self=Cart(), prices=[5, 6]) returns: None, leaves self: Cart(due=2), leaves prices: []",
        "refuse(n=1) raises: ValueError('no 1')",
        "divide(n=0) raises: ZeroDivisionError(<...>)",
        "pairs() yields: [1, 2, None], returns: None",
        "pairs() yields: [1, <cut>], <cut>",
        "stream() yields: [1], returns: None",
        "later(n=1) returns: 1",
        "save(path='<temp>/a') returns: None, writes '<temp>/a': 'text'",
        "stamp() returns: [<now>, '<uuid>', '<object object at 0x...>', 'shop.py']",
    ]


def test_a_returned_generator_expression_yields_for_its_function(watch):
    assert watch("list(lazy([1, 2]))\nlazy([3])\nnext(lazy([4]))\nself.assertRaises(Exception, list, lazy([1]))") == [
        "lazy(items=[1, 2]) yields: [1, 0], returns: None, leaves items: [1, 2, 0]",
        "lazy(items=[3]) yields: [<cut>], leaves items: [3, 0], <cut>",
        "lazy(items=[4]) yields: [0, <cut>], leaves items: [4, 0], <cut>",
        "lazy(items=[1]) yields: [1], raises: ZeroDivisionError(<...>), leaves items: [1, 0]",
    ]


def test_mocks_and_the_data_of_the_standard_library_are_seen_into(watch):
    assert watch("from unittest import mock\nsend(mock.MagicMock())\nmade()") == [
        "send(port=Mock(calls=[], setup=<...>)) returns: None, "
        "leaves port: Mock(calls=[('send', (1,), {'to': 'a'})], setup=<...>)",
        "made() returns: (Element(tag='a', attrib={'x': '1'}, text=None, tail=None, children=[]), "
        "EmailMessage(headers=[('Subject', 's')], payload=None), "
        "partial(func=<function double>, args=(1,), keywords={}), list_iterator(items=[1]), "
        "{'b': 1, 'a': 2, <order>: ['b', 'a']})",
    ]


def test_a_busy_call_is_recorded_with_few_of_its_own_and_so_is_the_next(watch):
    calls = watch("busy()\ndouble(-1)")
    assert (calls[0], calls[-1]) == ("busy() returns: 9999900000", "double(n=-1) returns: -2")
    assert len(calls) < 200


def test_a_coverage_tool_keeps_its_trace_function(watch):
    calls = watch("double(1)\nself.assertIs(vars(__import__('sys'))['get' + 'trace'](), getattr(os, 'tool'))",
                  before="import os; os.tool = lambda *_: None; sys.settrace(os.tool)")  # fmt: skip
    assert calls == ["double(n=1) returns: 2"]


def test_a_test_that_looks_for_a_hook_finds_none(watch):
    assert watch("import sys\nself.assertIsNone(sys.gettrace())\ndouble(1)") == []
