"""The Python that failmap runs inside the interpreters under test. It works on CPython 3.8 and later, and on PyPy.

This code shares a process with the user's, and every import is both slow and visible there. So modules import little,
and take `typing` only under `TYPE_CHECKING`, which they define as false themselves. They import each other with
relative imports at the top of the file, which is how mod.rs learns which of them a run needs.
"""
