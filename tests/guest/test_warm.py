"""The guards of the warm engine. They patch built-in types for good, so each test has a process of its own."""

from textwrap import dedent

import pytest

GUARDED = """
import os
from failmap_guest.warm.guards import Guards
def decline(reason):
    os.write(2, reason.encode())
    os._exit(3)
guards = Guards(decline)
namespace = {"__name__": "__main__", "guards": guards}
script = compile(sys.argv[1], "script", "exec")
import gc; gc.collect(); gc.freeze()
guards.before_script(namespace)
exec(script, namespace)
guards.after_script()
guards.free_script_objects()
"""


@pytest.mark.parametrize(
    ("harmless", "revealing", "reason"),
    [
        ("repr([1, 'a'])", "repr([object()])", "may show an address"),
        ("guards.watch_hashes(); hash((1, 'a'))", "guards.watch_hashes(); hash((1, object()))", "hashes by address"),
        ("guards.watch_hashes(); hash(1.5)", "guards.watch_hashes(); hash(float('nan'))", "hashes by address"),
        ("guards.plain(7, len([]))", "guards.plain(7, len)", "7"),
        ("guards.ordinary_name(8, 'real')", "guards.ordinary_name(8, '__class__')", "8"),
        ("class A: pass\na = A()", "class A:\n def __del__(self): pass\na = A()", "finalizer"),
        ("import sys; sys.stdout.flush()", "import sys; sys.stdout.flush = int", "replaces a standard stream"),
        (
            "import collections; a = [collections.deque() for _ in range(9)]",
            "import collections; a = [collections.deque() for _ in range(20000)]",
            "overflow the stack",
        ),
    ],
)
def test_a_script_is_declined_only_if_it_could_tell_the_engines_apart(run, harmless, revealing, reason):
    passed, declined = run(GUARDED, harmless), run(GUARDED, revealing)
    assert (passed.code, passed.stderr) == (0, "")
    assert declined.code == 3
    assert reason in declined.stderr


def test_a_replaced_slot_reaches_the_types_that_inherit_it(run):
    process = run("""
        from failmap_guest.slots import replace_slots
        class Plain: pass
        replace_slots("__hash__", lambda original: (lambda self: 7) if original.__objclass__ is object else None)
        print(hash(object()), hash(Plain()), hash(8))
    """)
    assert process.stdout == "7 7 8\n"


def test_a_layout_changes_hashes_and_the_collector_and_leaves_no_module(run):
    code = dedent("""
        import gc
        before, plain = set(sys.modules), hash(int)
        from failmap_guest.rearrange import apply
        apply(1, 5, before)
        print(hash(int) != plain, hash(8), gc.get_threshold()[0], set(sys.modules) == before)
    """)
    assert run(code).stdout == "True 8 5 True\n"
