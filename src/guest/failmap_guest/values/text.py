"""The text of a value that is compared between runs. It leaves out what is known to differ in each."""

from __future__ import annotations

import os
import re
import sys
from time import gmtime, localtime, strftime, time

from ..suite.failures import is_from_raise_statement
from ..trace.contents import Contents, bases_of, identify, name_of, package_of
from .files import LIBRARY, MAX_BYTES, TESTS, OwnModules, path_of_module
from .mocks import calls_on_mock
from .standard import parts_of, sink_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..suite.failures import Normalizer
    from ..trace.contents import Layout
    from ..trace.describe import UserCode

# shape.rs knows both marks. The first stands for what was too large or is not known, and the second for an object.
CUT, HIDDEN = "<cut>", "<...>"
# It also knows this label, of a last item that gives the order of an OrderedDict's keys.
ORDER = "<order>: "
# How many objects of installed packages are opened, one inside the other.
MAX_PACKAGE_DEPTH = 2
MAX_RANDOM_NAMES = 64
TEST_TOOLS = {"_pytest", "pytest", "pluggy", "py", "mock", "pytest_mock", "hypothesis"}
# Each of these became another name of the built-in `TimeoutError`.
TIMEOUTS = {("asyncio.exceptions", "TimeoutError"), ("concurrent.futures._base", "TimeoutError"), ("socket", "timeout")}
TIME_UNIT = re.compile(r"\[\w+\]$|(?<=\[)\w+, ")
# The errors of `ssl` name a line of Python's own source.
LINE_IN_SSL = re.compile(r"(?<=_ssl\.c:)\d+")
RANDOM_UUID = re.compile(r"\b[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}\b")
# pytest numbers the folders of tests whose names begin alike, and `tempfile` ends a name with eight random letters.
TEMPORARY_NAME = re.compile(r"(<temp>/test\w*?)\d+\b|(<temp>/(?:[\w.-]+/)*tmp)[a-z0-9_]{8}(?![a-z0-9_])")


def package_name(cls: type) -> str:
    """The installed package that a class comes from. It is empty for the standard library."""
    package = package_of(cls).partition(".")[0]
    return package if package not in TEST_TOOLS and "-packages/" in path_of_module(package) else ""


class Value(Contents):
    """For a result, it shows the public attributes of the objects of installed packages."""

    max_bytes, identity_of = MAX_BYTES, staticmethod(identify)
    # Whether it holds an object whose state is left out.
    has_unseen_state = False
    # The streams and databases among those objects.
    sinks: tuple[object, ...] = ()

    # Whether it holds a column of times, and whether an exception that the project raised is being described.
    has_times = is_in_own_error = False

    def __init__(self, value: object, user_code: UserCode, max_parts: int, is_result: bool, shows_unit: bool) -> None:
        self.package_depth = 0 if is_result else MAX_PACKAGE_DEPTH
        self.is_result, self.shows_time_unit = is_result, is_result and shows_unit
        super().__init__(value, user_code, False, max_parts)
        self.has_unseen_state |= self.has_foreign_base

    def hidden(self) -> str:
        self.has_unseen_state = True
        return HIDDEN

    def of_ordered_pairs(self, pairs: list[tuple[object, object]], depth: int) -> str:
        text = self.of_pairs(pairs, depth)
        if len(pairs) < 2 or self.parts_left <= 0:
            return text
        self.parts_left += len(pairs)
        return f"{text}, {ORDER}[{self.of_items([key for key, _ in pairs], depth)}]"

    def cut(self) -> str:
        self.is_cut = True
        return CUT

    def of_column(self, values: Any, depth: int) -> str:
        """pandas 3 has another default unit, which would keep every call with dates from being compared."""
        kind = str(values.dtype)
        if self.shows_time_unit or not kind.startswith(("datetime64", "timedelta64")):
            return super().of_column(values, depth)
        self.has_times, numpy, times = True, sys.modules["numpy"], getattr(values, "_ndarray", values)
        is_date = kind.startswith("datetime")
        cells = numpy.datetime_as_string(times, unit="auto") if is_date else times / numpy.timedelta64(1, "s")
        return f"{self.of_cells(cells, depth)} {TIME_UNIT.sub('', kind)}"

    def of_callback(self, value: Any, layout: Layout, depth: int) -> str:
        """A test's own function may collect what it is called with."""
        text, modules = super().of_callback(value, layout, depth), self.user_code.modules
        assert isinstance(modules, OwnModules)
        is_tests = value.__closure__ and modules.files[value.__code__.co_filename] == TESTS
        cells = [cell.cell_contents for cell in value.__closure__] if is_tests else []
        lists = [one for one in cells if type(one) is list or type(one) is dict or type(one) is set]
        return f"{text}({self.of_items(lists, depth)})" if lists else text

    def of_unknown(self, value: object, layout: Layout, depth: int) -> str:
        parts = parts_of(value, layout, self.max_parts)
        if parts is not None:
            return f"{layout.name}({', '.join(f'{name}={self.of(part, depth)}' for name, part in parts.items())})"
        sink = sink_of(value)
        if sink is not None:
            self.sinks += (sink,)
            return self.hidden()
        calls = calls_on_mock(value, layout, self.max_parts)
        if calls is not None:
            # What it was told to return is left out, so two mocks with one text need not be equal.
            return f"Mock(calls={self.of(calls, depth)}, setup={HIDDEN})"
        package = self.package_depth < MAX_PACKAGE_DEPTH and package_name(type(value))
        if not package:
            return self.hidden()
        public = {name: item for name, item in layout.state(value).items() if name[:1] != "_"}
        self.package_depth += 1
        fields = [f"{name}={self.of(public[name], depth)}" for name in sorted(public) if self.parts_left > 0]
        self.package_depth -= 1
        return f"{package}.{layout.name}({', '.join(fields)})" if fields else self.hidden()

    def of_library_error(self, error: BaseException, arguments: tuple[object, ...], depth: int) -> str:
        """Python and libraries reword their messages and refine their classes. Only the project's words count."""
        cls = type(error)
        if (package_of(cls), name_of(cls)) in TIMEOUTS:
            cls = TimeoutError
        elif not package_name(cls):
            cls = next(base for base in bases_of(cls) if package_of(base) == "builtins")
        entry: Any = vars(BaseException)["__traceback__"].__get__(error)
        while entry and entry.tb_next:
            entry = entry.tb_next
        modules = self.user_code.modules
        assert isinstance(modules, OwnModules)
        is_in_project = bool(entry) and modules.files[entry.tb_frame.f_code.co_filename] != LIBRARY
        if cls is SystemExit and (is_in_project or all(type(code) is not str for code in arguments)):
            return f"SystemExit({self.of_items(arguments, depth)})"
        if entry:
            is_own = is_in_project and is_from_raise_statement(error)
        else:
            # A project may collect errors without raising them. One from another process has lost its traceback.
            is_own = self.is_in_own_error or (
                self.is_result and vars(BaseException)["__cause__"].__get__(error) is None
            )
        if not is_own:
            is_group = name_of(cls).endswith("ExceptionGroup")
            return f"{name_of(cls)}({HIDDEN}{f', {self.of(arguments[-1], depth)}' if is_group else ''})"
        was_inside, self.is_in_own_error = self.is_in_own_error, True
        text = f"{name_of(cls)}({self.of_items(arguments, depth)})"
        self.is_in_own_error = was_inside
        return text


class DeepValue(Value):
    """For a test whose digests differed, so that the part which differs can be shown."""

    max_depth, max_numbers, max_shown_length = 40, 150_000, 2 << 20


class Scrubber:
    """Replaces paths, addresses, the present time and random UUIDs, so that calls which hold them can be paired."""

    def __init__(self, normalizer: Normalizer) -> None:
        self.normalizer = normalizer
        self.prefixes = sorted({sys.prefix, sys.base_prefix} - {"/", "/usr", "/usr/local"}, key=len, reverse=True)
        self.places = [os.path.dirname(os.environ["HOME"]), normalizer.root[:-1], sys.prefix, sys.base_prefix]
        self.minute = 0
        # The random parts of the names that `tempfile` has made, whatever their prefixes.
        self.random_names: list[str] = []

    def add_random_name(self, name: str) -> None:
        """The first are kept too, since they may serve the whole run."""
        self.random_names.append(name)
        del self.random_names[MAX_RANDOM_NAMES // 2 : -MAX_RANDOM_NAMES // 2]

    def look_at_clock(self) -> None:
        now = int(time())
        if now // 60 == self.minute:
            return
        self.minute = now // 60
        near = (now - 60, now + 120)
        epochs = {str(moment)[:-3] for moment in near}
        minutes = {
            strftime("%Y-%m-%d[ T]%H:%M", split(now + step)) for split in (gmtime, localtime) for step in (0, 60)
        }
        self.signs = [*epochs, *{minute[:10] for minute in minutes}]
        counted = rf"(?<![\w.])(?:{'|'.join(epochs)})(?:\d\d\d){{1,4}}(?:\.\d+)?\b"
        self.now = re.compile(rf"{counted}|(?:{'|'.join(minutes)}):\d\d(?:[.,]\d+)?")

    def scrub(self, text: str) -> str:
        if len(text) < 10:
            return text
        if "0x" in text or " id='" in text or ("/" in text and any(place in text for place in self.places)):
            text = TEMPORARY_NAME.sub(lambda found: found[1] or found[2], self.normalizer.normalize(text))
            for name in self.random_names:
                text = text.replace(name, "<random>")
            for prefix in self.prefixes:
                text = text.replace(prefix, "<python>")
        if "_ssl.c:" in text:
            text = LINE_IN_SSL.sub("<line>", text)
        if "-4" in text:
            text = RANDOM_UUID.sub("<uuid>", text)
        for sign in self.signs:
            if sign in text:
                return self.now.sub("<now>", text)
        return text
