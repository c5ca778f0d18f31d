import ast
import sys

import pytest
from failmap_guest.reproducer.formatting import MAX_LINES, format_program
from failmap_guest.reproducer.syntax import expression, literal_of, names_read

needs_unparse = pytest.mark.skipif(sys.version_info < (3, 9), reason="formatting needs ast.unparse")


@pytest.mark.parametrize("value", [{"a": [1, (2.5, None)]}, b"x", range(3), float("inf")])
def test_a_literal_evaluates_to_its_value(value):
    assert eval(literal_of(value)) == value


@pytest.mark.parametrize("value", [[float("nan")], [object()], "x" * 500, list(range(150))], ids=range(4))
def test_a_long_value_or_one_without_source_has_no_literal(value):
    assert literal_of(value) is None


def test_only_free_names_are_read():
    assert sorted(names_read(expression("lambda a: [a + b + c for c in d]"))) == ["b", "d"]


@needs_unparse
def test_a_variable_is_inlined_only_if_it_is_read_once():
    statements = ast.parse("twice = []\nonce = 1").body
    text = format_program([], statements, expression("(twice, twice, once)"), may_raise=False)
    assert text == "twice = []\nprint(repr((twice, twice, 1)))\n"


@needs_unparse
def test_lines_are_joined_to_fit_and_a_program_that_cannot_fit_is_refused(capsys):
    def program(count):
        statements = ast.parse("os.getpid()\n" * count).body
        return format_program(["import os", "import sys"], statements, expression("1 / 0"), may_raise=True)

    text = program(MAX_LINES - 3)
    assert len(text.splitlines()) == MAX_LINES
    exec(text, {})
    assert capsys.readouterr().out == "ZeroDivisionError: division by zero\n"
    assert program(MAX_LINES - 2) is None
