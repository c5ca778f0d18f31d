"""Runs doctests where there is no pytest. Each docstring is a test, and so is a text file that was named."""

from __future__ import annotations

import doctest
import os
import sys
import unittest

from . import discovery
from .examples import Examples
from .reporter import Ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .reporter import Reporter


def docstrings(path: str, reporter: Reporter) -> list[doctest.DocTest]:
    if not path.endswith(".py"):
        with open(path, encoding="utf-8-sig") as file:
            name = os.path.basename(path)
            return [doctest.DocTestParser().get_doctest(file.read(), {"__name__": "__main__"}, name, path, 0)]
    # A folder without `__init__.py` is a package too, if it lies where modules are imported from.
    base = discovery.import_root(path, reporter.root)
    if base not in sys.path and base == os.path.dirname(path):
        sys.path.append(base)
        roots = [root for root in sys.path if root.startswith(reporter.root) and base.startswith(root + os.sep)]
        roots.sort(key=len, reverse=True)
        base = next((root for root in roots if all(map(str.isidentifier, base[len(root) + 1 :].split(os.sep)))), base)
    return doctest.DocTestFinder().find(discovery.load(path, base))


def run(reporter: Reporter) -> int:
    discovery.report_warnings(reporter)
    found, has_failed = {}, False
    for path, file in discovery.files(reporter, reporter.selection.paths, discovery.has_examples):
        reporter.begin(file, "")
        try:
            found.update({reporter.add_test(file, one.name): one for one in docstrings(path, reporter) if one.examples})
            reporter.collected()
        except BaseException as error:
            reporter.on_failure(error)
            reporter.end(file, "", Ending("skipped" if isinstance(error, unittest.SkipTest) else "uncollected", error))
    chosen, examples = reporter.choose(list(found)), Examples(reporter)
    for test, docstring in found.items():
        if test in chosen:
            reporter.begin(*test[:2])
            failed = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(docstring, out=len).failed
            ending = Ending("failed" if failed else "passed", line=(docstring.lineno or 0) + 1)
            examples.reword(ending)
            reporter.end(*test[:2], ending)
            has_failed |= failed > 0
    return int(has_failed)
