"""Runs one of the user's scripts as `python job.py` in its project would."""

from __future__ import annotations

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from .trace.tracer import Tracer

# sandbox/written.rs knows both names.
STDIN_NAME = ".failmap-stdin"
TEMPORARY_NAME = "_fm{:05d}"


class Launch:
    """Makes this process look like one that was started for the script.

    `file` is the script's own file. If it is empty, the script runs from a copy of `source`.
    `stdin` is in hexadecimal.
    """

    def __init__(self, source: str, file: str, argv: list[str], stdin: str, import_path: list[str]) -> None:
        copy = os.path.abspath(sys.argv[0])
        folder = os.path.dirname(copy)
        # Until now this file held the launcher, whose text must not appear in a printed stack.
        with open(copy, "w", encoding="utf-8", newline="") as launcher:
            launcher.write("" if file else source)
        self.source, self.has_stdin = source, bool(stdin)
        self.path = os.path.abspath(file) if file else copy
        sys.argv[:] = argv
        if sys.path[:1] == [folder]:
            sys.path[0] = os.path.dirname(os.path.realpath(self.path))
        extend_import_path(import_path)
        if stdin:
            replace_stdin(os.path.join(folder, STDIN_NAME), bytes.fromhex(stdin))
        if "tempfile" in sys.modules:
            count_temporary_names(sys.modules["tempfile"])
        else:
            sys.meta_path.insert(0, TempfileFinder())

    def run(self) -> None:
        script = type(sys)("__main__")
        loader: Any = sys.modules["__main__"].__loader__
        if hasattr(loader, "path"):
            loader.path = self.path
        vars(script).update(__file__=self.path, __builtins__=builtins, __loader__=loader, __cached__=None)
        sys.modules["__main__"] = script
        with open(self.path, "rb") as file:
            source = file.read()
        try:
            exec(compile(source, self.path, "exec", dont_inherit=True), vars(script))
        except Exception as error:
            # Without this frame, the traceback is the one that Python would print.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(1)

    def run_traced(self, tracer: Tracer) -> None:
        sys.modules["__main__"].__file__ = self.path
        if tracer.reads and self.has_stdin:
            tracer.reads.has_read = True
        tracer.run_script(self.source.encode())


def extend_import_path(folders: list[str]) -> None:
    """Puts the project ahead of any installed copy of it, and behind the standard library."""
    installed = (index for index, entry in enumerate(sys.path) if entry.endswith("-packages"))
    place = next(installed, len(sys.path))
    sys.path[place:place] = [folder for folder in map(os.path.abspath, folders) if folder not in sys.path[:place]]


def replace_stdin(path: str, content: bytes) -> None:
    with open(path, "wb") as writer:
        writer.write(content)
    with open(path, "rb") as reader:
        os.dup2(reader.fileno(), 0)


def count_temporary_names(tempfile: ModuleType) -> None:
    """Makes `tempfile` give the same names in every run. The folder is private, so nobody can use that against it."""
    names = vars(tempfile)
    names["_name_sequence"] = map(TEMPORARY_NAME.format, range(sys.maxsize))
    # Forked processes would race for the same names.
    os.register_at_fork(after_in_child=lambda: names.update(_name_sequence=None))


class TempfileFinder:
    """Waits for the script to import `tempfile`. Importing it sooner would load modules that the script may shadow."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name != "tempfile":
            return None
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
        if spec and spec.loader and type(spec.loader).__name__ == "SourceFileLoader":
            execute = spec.loader.exec_module

            def execute_and_count(module: ModuleType) -> None:
                execute(module)
                count_temporary_names(module)

            vars(spec.loader)["exec_module"] = execute_and_count
        return spec
