import json
from textwrap import dedent

import pytest

SHOP = """
    import asyncio, collections, contextlib, email.message, functools, logging, os, sys, time, traceback, uuid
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
    def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
    def same(value): return value

    def say(word):
        print(word, 1)
        sys.stdout.buffer.write(b"raw")
        sys.stderr.write(word)
        logging.getLogger("shop").warning("%s: %s", word, KeyError("reworded"))
        logging.getLogger("asyncio").debug("unheard")
    def complain():
        start = time.monotonic()
        try: [][0]
        except IndexError: traceback.print_exc(file=sys.stdout)
        print(f"took {time.monotonic() - start:.3f} s")
    def write(file, data): file.write(data)
    def insert(link): link.execute("update notes set n = n + 0.5 where body = 'b'")
    def store(path):
        import sqlite3
        with contextlib.closing(sqlite3.connect(path)) as link, link:
            link.execute("create table notes as select x'00' as body")

    TOTAL, GROUPS = 0, {"a": [1], "b": set()}
    class Till:
        seen = []
        def ring(self): self.seen.append(1)
        @classmethod
        def open(cls): cls.is_open = True
    def _file(n):
        GROUPS["a"].append(n), GROUPS["b"].add(n)
    def book(n):
        global TOTAL
        TOTAL += n
        _file(n)
    def counter():
        count = 0
        def step():
            nonlocal count
            count += 1
        return step
"""


@pytest.fixture
def watch(run, project):
    """Runs the statements as one test, and returns each call as `name(arguments) outcome`."""

    def watch(statements, framework="unittest", before="", imports="", **settings):
        body = "".join(f"        {line}\n" for line in dedent(statements).splitlines())
        head = "import unittest\nfrom shop import *\nclass T(unittest.TestCase):\n    def test_a(self):\n"
        (project / "shop.py").write_text(dedent(SHOP) + imports)
        (project / "test_a.py").write_text(head + body)
        request = dict(runner=framework, root=str(project), paths=[], words=[], only_doctests=False, files=None)
        request.update(only=None, done=[], only_lists=False, keeps_bytecode=False)
        request.update(watch={"suite_size": None, "in_full": True, "is_deep": False, **settings})
        start = f"""
            from failmap_guest.suite import import_path
            import_path.remove_project()
            from failmap_guest.suite import watched, with_{framework}
            {before}
            watched.main(with_{framework}.run, sys.argv[1])
        """
        (result,) = [message["end"][1] for _, message in run(start, json.dumps(request)).replies if "end" in message]
        assert result["status"] == "passed", result
        watch.calls = result["calls"]
        names, texts = [one[0][2] for one in result["calls"]["definitions"]], dict(result["calls"]["texts"])
        return [f"{names[call[0]]}({texts.get(call[2])}) {texts.get(call[3])}" for call in result["calls"]["calls"]]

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
        "leaves port: Mock(calls=[('send', (1,), {'to': 'a'})], setup=<...>), "
        """calls a mock: ["send((1,), {'to': 'a'})\\n"]""",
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


@pytest.mark.parametrize("framework", ["unittest", "pytest"])
def test_what_a_call_prints_and_logs_is_part_of_its_outcome(watch, framework):
    assert watch("print('not the project')\nsay('a')\ncomplain()", framework) == [
        r"say(word='a') returns: None, logs: ["
        r""""WARNING: a: '<error>'\n"], prints: ['a 1\n', 'raw'], prints to stderr: ['a']""",
        r"complain() returns: None, prints: ['Traceback (most recent call last):\n', '  <stack>\n', 'IndexError\n', "
        r"'took <time> s\n']",
    ]


def test_what_is_written_to_a_given_file_is_heard_and_not_flushed(watch):
    statements = """
        with open(os.path.expanduser("~/a"), "w") as text, open(os.path.expanduser("~/b"), "wb") as binary:
            text.write("earlier"), write(text, "a"), write(binary, b"\\xff")
            self.assertEqual((os.path.getsize(text.name), "write" in vars(text)), (0, False))
    """
    assert watch(statements) == [
        "write(file=<...>, data='a') returns: None, writes to file: ['a']",
        r"write(file=<...>, data=b'\xff') returns: None, writes to file: b'\xff'",
    ]


def test_changes_to_modules_classes_and_closures_are_told_by_the_part_that_changed(watch):
    filed = "changes GROUPS['a']: (was=[], now=[2]), changes GROUPS['b']: (was=set(), now={2})"
    assert watch("Till().ring(), Till.open(), book(2), counter()()") == [
        "ring(self=Till()) returns: None, changes Till.seen: (was=[], now=[1])",
        "open(cls=<class Till>) returns: None, changes Till.is_open: (was=None, now=True)",
        f"book(n=2) returns: None, changes TOTAL: (was=0, now=2), {filed}",
        f"_file(n=2) returns: None, {filed}",
        "counter() returns: <function step>",
        "step(count=0) returns: None, leaves count: 1",
    ]


def test_the_rows_that_a_call_writes_are_read_without_the_users_callbacks(watch):
    statements = """
        import sqlite3
        link = sqlite3.connect(":memory:")
        link.executescript("create table notes (body, n); insert into notes values ('a', 1), ('b', 2)")
        link.row_factory = link.text_factory = os.abort
        insert(link), store(os.path.expanduser("~/a.db"))
        self.assertTrue(link.in_transaction)
    """
    assert watch(statements) == [
        "insert(link=<...>) returns: None, changes table 'notes': (was=[('b', 2)], now=[('b', 2.5)])",
        r"store(path='<temp>/a.db') returns: None, changes table 'notes': (was=[], now=[(b'\x00',)])",
    ]
    traced = statements.replace("link.row_factory = link.text_factory = os.abort", "link.set_trace_callback(id)")
    assert watch(traced.replace("a.db", "b.db"))[0] == "insert(link=<...>) returns: None, <cut>"


def test_a_call_whose_work_leaves_the_process_is_not_seen_into(watch):
    assert len(watch("double(1), start()", imports="def start(): os.system('true')")) == 2
    assert [call[-1] for call in watch.calls["calls"]] == [False, True]


@pytest.mark.parametrize("framework", ["unittest", "pytest"])
def test_the_calls_of_an_import_go_with_the_first_test(watch, framework):
    imports = "import copy\ncopy.deepcopy([[n] for n in range(2000)])\nRATES = [double(n) for n in [4]]"
    assert watch("double(1)", framework, imports=imports) == ["double(n=4) returns: 8", "double(n=1) returns: 2"]


def test_a_call_is_heard_after_a_library_was_busy_and_to_the_end_of_its_recursion(watch):
    calls = watch("import copy\ncopy.deepcopy([[n] for n in range(20_000)])\nfib(16)")
    assert calls[0] == "fib(n=16) returns: 987"


@pytest.mark.parametrize(
    "statement",
    [
        "[double(n or LAST) for n in range(500, -1, -1)]",
        "same([*map(str, range(9000)), LAST])",
        "[book(n or LAST) for n in range(200, -1, -1)]",
    ],
)
def test_what_the_budget_has_no_room_for_is_digested(watch, statement):
    def digests(last):
        assert len(watch(statement.replace("LAST", last), in_full=False, suite_size=1000)) < 100
        return watch.calls["digests"]

    assert digests("1") == digests("+1") != digests("2")


def test_a_fixtures_clean_up_is_watched(watch, project):
    fixture = "import pytest, shop\n@pytest.fixture(autouse=True)\ndef last():\n    yield\n    shop.double(3)\n"
    (project / "conftest.py").write_text(fixture)
    assert watch("pass", "pytest") == ["double(n=3) returns: 6"]


def test_text_that_a_stream_hands_on_in_chunks_is_heard_once(watch):
    imports = "def spill(file): [file.write('a' * 5000) for _ in range(3)], file.flush(), file.buffer.write(b'b')"
    (call,) = watch("with open(os.path.expanduser('~/a'), 'w') as file: spill(file)", imports=imports)
    assert call.endswith(f"writes to file: ['{'a' * 15_000}b']")


def test_a_probe_at_import_and_a_look_at_a_built_in_function_ask_about_the_python(watch):
    imports = "def has(): return hasattr(os, 'a')\ndef doc(function): return function.__doc__\nHAS = has()"
    watch("has(), doc(len), doc(double)", imports=imports)
    reads = [watch.calls["definitions"][call[0]][2] for call in watch.calls["calls"]]
    assert reads == ["version", "nothing", "interpreter", "nothing"]


def test_a_temporary_name_with_any_prefix_is_left_out(watch):
    calls = watch("import tempfile\nsame(tempfile.mkdtemp('.d', 'shop-', os.path.expanduser('~')))")
    assert calls == ["same(value='<temp>/shop-<random>.d') returns: '<temp>/shop-<random>.d'"]


def test_a_thread_that_a_fixture_started_is_watched_in_the_test(watch, project):
    fixture = """
        import pytest
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        @pytest.fixture(autouse=True)
        def server(): pool.submit(len, "").result()
        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_runtest_call():
            pool.submit(lambda: None).result()
            yield
    """
    (project / "conftest.py").write_text(dedent(fixture))
    assert watch("import conftest\nconftest.pool.submit(double, 1).result()", "pytest") == ["double(n=1) returns: 2"]
