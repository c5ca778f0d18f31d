"""Watches a run from its first import to its last test, and gives each test its calls."""

from __future__ import annotations

import os
import sys
from os import O_RDWR, O_WRONLY, getcwd
from os.path import join, normpath
from sys import _getframe
from types import CodeType

from ..trace.contents import package_of
from .calls import IMPORT_PARTS, Budget, Calls
from .files import TESTS, Files
from .hooks import best_for
from .record import Messages
from .text import Scrubber

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

    from ..suite.failures import Normalizer
    from ..suite.selection import Test
    from .hooks import Hooks
    from .record import Record

# In parts of values. The tests of a small suite may each have more, since starting the runner costs more than they do.
MIN_BUDGET, MAX_BUDGET, SUITE_BUDGET = 512, 16384, 100_000
THREAD_STARTS = "_thread.start_new_thread", "_thread.start_joinable_thread"
# With these audit events, work leaves the process.
DEPARTURES = (
    "subprocess.Popen", "_posixsubprocess.fork_exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn",
    "os.system", "socket.connect", "socket.sendto", "socket.sendmsg",
)  # fmt: skip


def parts_for(tests: int) -> int:
    parts = MAX_BUDGET
    while parts > MIN_BUDGET and parts * tests > SUITE_BUDGET:
        parts //= 2
    return parts


def text_of_path(path: object) -> object:
    """Anything that is no path, such as a descriptor, stays as it is."""
    path = str(path) if package_of(type(path)).startswith("pathlib") else path
    return path.decode("utf-8", "surrogateescape") if type(path) is bytes else path


class Watcher:
    """`in_full` says whether every text is sent, and `is_deep` whether the tests' own calls get the largest budget."""

    def __init__(self, root: str, normalizer: Normalizer, in_full: bool, is_deep: bool) -> None:
        self.files, self.messages = Files(root), Messages(in_full)
        self.calls = Calls(self.files, Scrubber(normalizer), Budget(IMPORT_PARTS, in_full, is_deep))
        self.folders = (join(os.path.dirname(os.environ["HOME"]), ""), normalizer.root)
        # The runner starts faster without them.
        self.hooks: Hooks | None = None
        # What ran while each file was collected. A passing test takes it along.
        self.imports: list[tuple[str, Record]] = []
        self.tests_left: dict[str, int] = {}
        self.add_audit_hook()

    def add_audit_hook(self) -> None:
        calls = self.calls
        handlers: dict[str, Callable[..., None]] = {
            "exec": self.on_exec,
            "open": self.on_open,
            "os.rename": self.on_rename,
            **dict.fromkeys(("os.remove", "shutil.rmtree"), self.on_remove),
            "os.putenv": self.on_putenv,
            "sqlite3.connect": self.on_connect,
            **dict.fromkeys(("tempfile.mkdtemp", "tempfile.mkstemp"), self.on_temporary),
            **dict.fromkeys(THREAD_STARTS, self.on_thread),
            **dict.fromkeys(DEPARTURES, self.on_departure),
        }

        def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                try:
                    handlers[event](*arguments)
                except Exception:
                    calls.record.is_partial = True

        sys.addaudithook(on_audit)

    def on_exec(self, code: object) -> None:
        if type(code) is CodeType and code.co_filename.endswith(".py") and self.files[code.co_filename]:
            if self.calls.is_collecting and not (self.hooks and self.hooks.is_on):
                self.resume()
            if self.hooks:
                self.hooks.enter_module()

    def on_open(self, path: object, _mode: object, flags: int) -> None:
        if flags & (O_WRONLY | O_RDWR):
            self.add_file(path)

    def on_rename(self, _source: object, target: object, *_: object) -> None:
        self.add_file(target)

    def on_connect(self, path: object) -> None:
        if path != ":memory:" if type(path) is str else True:
            self.add_file(path, is_database=True)

    def on_remove(self, path: object, *_: object) -> None:
        path = text_of_path(path)
        if self.calls.open and type(path) is str:
            frame = _getframe(2)
            is_tree = frame.f_code.co_name == "rmtree"
            self.calls.effects.add_removal(frame.f_back if is_tree else frame, normpath(join(getcwd(), path)))

    def add_file(self, path: object, is_database: bool = False) -> None:
        if not self.calls.open:
            return
        path = text_of_path(path)
        if type(path) is str and ".pyc" not in path and not path.startswith("file:"):
            path = normpath(join(getcwd(), path))
            if path.startswith(self.folders):
                self.calls.effects.add_file(_getframe(3), path, is_database)
        if is_database or type(path) is not str:
            for call in self.calls.effects.calls_above(_getframe(3)):
                call.has_unseen_state = True

    def on_temporary(self, _path: object) -> None:
        name = _getframe(2).f_locals.get("name")
        if type(name) is str and len(name) == 8:
            self.calls.scrubber.add_random_name(name)

    def on_putenv(self, name: bytes, value: bytes) -> None:
        self.calls.effects.add_output(_getframe(2), "sets variables", b"%b=%b\n" % (name, value))

    def on_thread(self, *_: object) -> None:
        # A thread decides the order of results even if it runs none of the project's code.
        self.calls.record.has_threads = True

    def on_departure(self, *_: object) -> None:
        if self.hooks and self.hooks.is_on:
            self.calls.effects.add_unseen(_getframe(2))

    def resume(self) -> None:
        self.hooks = self.hooks or best_for(self.calls)
        self.calls.effects.outputs.follow()
        self.hooks.resume()

    def pause(self) -> None:
        if self.hooks:
            self.hooks.pause()
            self.calls.effects.outputs.release()

    def end_collection(self, file: str) -> None:
        """`file` is the one that was being collected, if any."""
        if self.hooks:
            self.pause()
            record = self.calls.take()
            # A module that is half imported lacks some of its names.
            self.calls.effects.shared.places.clear()
            self.imports += [(file, record)] if record.calls else []

    def start_tests(self, tests: list[Test], chosen: Collection[Test], suite_size: int) -> None:
        self.end_collection("")
        calls = self.calls
        self.files.add_tests(tests)
        calls.functions.clear()
        calls.budget = Budget(parts_for(suite_size), calls.budget.is_rerun, calls.budget.is_deep)
        calls.is_collecting = False
        calls.refill()
        for _, record in self.imports:
            record.calls = [call for call in record.calls if self.files[call.called.code.co_filename] != TESTS]
        for file, _, _ in chosen:
            self.tests_left[file] = self.tests_left.get(file, 0) + 1

    def end_test(self, file: str, has_passed: bool) -> dict[str, object]:
        """Imports go with the first test of their file that passes, or with the next of any file if it has none."""
        record = self.calls.take()
        if has_passed and self.imports:
            is_due = [holder == file or not self.tests_left.get(holder) for holder, _ in self.imports]
            for (_, imported), due in reversed(list(zip(self.imports, is_due))):
                if due:
                    record.add_earlier(imported)
            self.imports = [entry for entry, due in zip(self.imports, is_due) if not due]
        if file in self.tests_left:
            self.tests_left[file] -= 1
        return self.messages.of(record)
