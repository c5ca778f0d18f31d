"""Names the collected tests, and decides which of them this process runs."""

from __future__ import annotations

import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from .reporter import Request

    # The file, the name, and the place among the tests that the same function gave.
    Test = tuple[str, str, int]


def function_of(name: str) -> str:
    return name.partition("[")[0]


def is_selected_by(selector: str, test: Test) -> bool:
    """`selector` is what follows the file in a test's id. It may name a class or a function, or end in `[#2]`."""
    _, name, index = test
    is_inside = name.startswith((selector + "::", selector + "["))
    return selector in ("", name, f"{function_of(name)}[#{index + 1}]") or is_inside


def resolve(requested: Iterable[Sequence[object]], tests: list[Test]) -> list[Test | None]:
    """Finds each requested test by its name, or else by its place, since a parameter's id can vary between runs."""
    by_name: dict[tuple[object, ...], Test] = {test[:2]: test for test in tests}
    by_place: dict[tuple[object, ...], Test] = {(test[0], function_of(test[1]), test[2]): test for test in tests}
    return [
        by_name.get((file, name)) or by_place.get((file, function_of(str(name)), at)) for file, name, at in requested
    ]


class Selection:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.selectors = [tuple(path.partition("::")[::2]) for path in request["paths"]]
        # These are the files and folders to search. With none, the runner chooses.
        self.paths = list(dict.fromkeys(path for path, _ in self.selectors))
        files = request["files"] if request["only"] is None else [file for file, _, _ in request["only"]]
        self.files = None if files is None else set(files)
        self.names_in: dict[str, set[str]] = {}
        for file, name, _ in request["only"] or ():
            self.names_in.setdefault(file, set()).update(re.findall(r"\w+", name))
        self.done = {(file, name) for file, name, _ in request["done"]}
        self.name_counts: dict[tuple[str, str], int] = {}
        self.function_counts: dict[tuple[str, str], int] = {}

    def add(self, file: str, name: str) -> Test:
        """Call this once for each test, in the order of collection. Tests with the same name are numbered."""
        number = self.name_counts[file, name] = self.name_counts.get((file, name), 0) + 1
        name = name if number == 1 else f"{name} #{number}"
        function = file, function_of(name)
        index = self.function_counts[function] = self.function_counts.get(function, -1) + 1
        return file, name, index

    def wants_file(self, file: str) -> bool:
        return (self.files is None or file in self.files) and (file, "") not in self.done

    def can_do_without(self, file: str, function: str) -> bool:
        """Says whether this is a rerun of some tests in `file`, none of which has the function in its name."""
        return function not in (self.names_in.get(file) or [function])

    def is_named(self, test: Test) -> bool:
        """Says whether the ids that the user gave include this test."""
        file = test[0]
        holding = [name for path, name in self.selectors if file == path or file.startswith(os.path.join(path, ""))]
        return not holding or any(is_selected_by(selector, test) for selector in holding)

    def to_run(self, tests: list[Test]) -> set[Test]:
        if self.request["only_lists"]:
            return set()
        only = self.request["only"]
        wanted = set(tests if only is None else filter(None, resolve(only, tests)))
        return wanted.difference(resolve(self.request["done"], tests))
