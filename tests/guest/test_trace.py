import sys
from collections import namedtuple
from textwrap import dedent

import pytest

Event = namedtuple("Event", "key line role value subject inputs")
TRACE = "from failmap_guest.trace.tracer import Tracer; Tracer().run_script(sys.argv[1].encode())"


def events_of(process):
    [log] = process.replies
    return [
        Event(
            key,
            log["sites"][site][3],
            role,
            log["values"][value][0] if value >= 0 else None,
            ".".join(log["subjects"][subject][1:3]) if subject >= 0 else None,
            inputs,
        )
        for key, site, role, value, subject, _, _, inputs, _ in log["events"]
    ]


def lines_behind(events, event):
    return {event.line}.union(*(lines_behind(events, events[index]) for index in event.inputs))


PROGRAMS = {
    "generators": """
        def echo():
            try:
                got = yield 1
                yield from [got, got]
            finally:
                print("closed")
        one = echo()
        print(next(one), one.send(5), [x * 2 for x in range(4) if x % 2])
        one.close()
    """,
    "classes": """
        class Base:
            "A docstring."
            def name(self, /, *rest, key=1, **more): return "base"
        class Child(Base):
            def name(self): return f"{super().name()!r:>8}|{self.__doc__}"
        print(Child().name(), Base.__doc__)
    """,
    "control flow": """
        import contextlib
        total = 0
        for index in range(9):
            if index == 1: continue
            if (last := index) > 3: break
            total += index
        with contextlib.suppress(KeyError):
            {}["absent"]
        first, *others = sorted([3, 1, 2], key=lambda x: -x)
        print(total, last, first, others[::-1])
    """,
    "coroutines": """
        async def inner(): return 4
        async def outer(): return await inner() + 1
        try:
            outer().send(None)
        except StopIteration as stop:
            print(stop.value)
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_tracing_does_not_change_what_a_script_prints(run, name):
    plain, traced = run(PROGRAMS[name]), run(TRACE, dedent(PROGRAMS[name]))
    assert (plain.code, traced.code, traced.stderr) == (0, 0, "")
    assert traced.stdout == plain.stdout != ""
    assert events_of(traced)


def test_an_output_leads_back_to_the_lines_that_it_depends_on(run):
    events = events_of(run(TRACE, "used = abs(-2)\nunused = abs(-3)\nitems = []\nitems.append(used)\nprint(items)\n"))
    [output] = [event for event in events if event.role == "output"]
    assert lines_behind(events, output) == {1, 3, 4, 5}


@pytest.mark.parametrize(
    ("source", "subject"),
    [
        ("from math import fsum as add\nadd([1.0])", "math.fsum"),
        ("import functools, math\nfunctools.partial(math.fsum)([1.0])", "math.fsum"),
        ("from pathlib import Path\nPath('a.b').suffix", "pathlib.PurePath.suffix"),
        ("from decimal import Decimal\n'{:.1f}'.format(Decimal(1))", "decimal.Decimal.__format__"),
        ("def mine(): return 1\nmine()", None),
    ],
)
def test_library_code_has_one_name_however_it_is_called(run, source, subject):
    assert events_of(run(TRACE, source))[-1].subject == subject


def test_an_uncaught_exception_is_logged_and_names_the_library_that_raised_it(run):
    process = run(TRACE, "import dataclasses\n@dataclasses.dataclass\nclass Bad:\n    items: list = []\n")
    [crash] = [event for event in events_of(process) if event.role == "crash"]
    assert (process.code, crash.subject) == (1, "dataclasses.")
    assert crash.value.startswith("ValueError: mutable default")


def test_keys_are_unique_and_do_not_depend_on_what_ran_before(run):
    source = "for _ in range({}): abs(1)\nprint(abs(-7))\n"
    short, long = (events_of(run(TRACE, source.format(count))) for count in (1, 5))
    assert len({event.key for event in long}) == len(long) > len(short)
    assert short[-1].key == long[-1].key


def test_a_long_loop_is_cut_short_and_what_follows_is_still_logged(run):
    limit = "from failmap_guest.trace import events; events.FIRST_BLOCK_BUDGET, events.MAX_SECONDS = 100, 1e9\n"
    process = run(limit + TRACE, "for index in range(1000): abs(index)\nprint(index)\n")
    events = events_of(process)
    [[_, _, first_gap]] = process.replies[0]["steps"]
    assert first_gap <= len(events) < 200
    assert (process.stdout, events[-1].role) == ("999\n", "output")


@pytest.mark.skipif(sys.version_info < (3, 9), reason="slicing needs ast.unparse")
@pytest.mark.parametrize(
    ("source", "program"),
    [
        ("import math\nnoise = 1\nx = [0.5] + [2]\nmath.fsum(x)", "import math\nprint(repr(math.fsum([0.5, 2])))\n"),
        (
            "from fractions import Fraction as F\nhalf = F(1, 2)\nround(half, 1)",
            "import fractions\nprint(repr(round(fractions.Fraction(1, 2), 1)))\n",
        ),
        (
            "class Box:\n    def unused(self): pass\n    def __len__(self): return 3\nbox = Box()\nlen(box)",
            "class Box:\n    def __len__(self):\n        return 3\nprint(repr(len(Box())))\n",
        ),
    ],
)
def test_a_slice_holds_only_what_its_target_needs(run, source, program):
    key = events_of(run(TRACE, source))[-1].key
    slicer = f"SlicingTracer([{{{key}: 'value'}}], [{key}])"
    start = f"from failmap_guest.reproducer.tracer import SlicingTracer; {slicer}.run_script(sys.argv[1].encode())"
    assert run(start, source).replies[0][0] == [key, program]
