"""Runs code under the tracer: it chooses which files are rewritten, and sends the log to failmap.

`run_script` traces a script. The test driver starts the code itself, and only calls `finish`.
"""

from __future__ import annotations

import _ast
import builtins
import os
import sys

from ..reads import Reads
from ..reply import Channel
from .describe import Module
from .recorder import Recorder
from .rewrite import RECORDER, Rewriter
from .sites import CALL_KINDS, NO_SITE, Site, SourceFile
from .surroundings import Surroundings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec, SourceFileLoader
    from types import CodeType, FrameType, ModuleType
    from typing import TypeGuard

    from .events import Event
    from .naming import LibraryPlace, Subject

JSON_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


def json_string(text: str) -> str:
    return '"' + text.translate(JSON_ESCAPES) + '"'


def json_bool(flag: bool) -> str:
    return "true" if flag else "false"


def json_place(place: LibraryPlace | None) -> str:
    return f"[{json_string(place[0])},{place[1]},{json_bool(place[2])}]" if place else "null"


def is_source_loader(loader: object) -> TypeGuard[SourceFileLoader]:
    return type(loader).__name__ == "SourceFileLoader"


def json_places(event: Event, surroundings: Surroundings) -> str:
    places = []
    for name, (state, change) in list(event.met.items()) if event.met else ():
        if state or change:
            index = change.index if change and change.index >= 0 else "null"
            places.append(f"[{surroundings.checksum(os.fsencode(name))},{state},{index}]")
    return f"[{','.join(places)}]"


class TracedReads(Reads):
    """Tells the recorder of the files and variables that a library uses without being given them."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.surroundings = recorder, recorder.surroundings
        self.first_variables = dict(os.environb)
        super().__init__()

    def running(self) -> Event | None:
        event = self.recorder.stack()[-1] if self.recorder.is_recording() else None
        return event if event and event.site is not NO_SITE else None

    def on_file(self, file: object, reader: FrameType) -> None:
        # The tracer reads files itself to learn their states.
        if reader.f_globals.get("__name__") != Surroundings.__module__:
            super().on_file(file, reader)
            event = self.running()
            if event:
                self.recorder.meet_file(event, file)

    def on_variable(self, name: bytes) -> None:
        # One that was never changed is the same in every run, or tells only of the installation.
        event = self.running() if f"${name!r}" in self.surroundings.places else None
        if event:
            self.recorder.meet(event, f"${name!r}")

    def on_variable_change(self, name: bytes, value: bytes | None) -> None:
        event = self.running()
        if event or f"${name!r}" in self.surroundings.places:
            state = 0 if value == self.first_variables.get(name) else self.surroundings.checksum(value or b"\0")
            self.surroundings.place(f"${name!r}").state = state
        if event:
            self.recorder.change_place(event, f"${name!r}")


class Tracer:
    """Make one before any traced code runs, and call `finish` after the last."""

    def __init__(self, recorder: Recorder | None = None, stdout: int | None = None) -> None:
        self.recorder = recorder or Recorder()
        self.root = ""
        self.folders: tuple[str, ...] = ()
        # Traced code may point its stdout elsewhere.
        self.channel = Channel(stdout or os.dup(1))
        # The scratch folder has a new name in every run, which must not show in a report.
        self.scratch = self.recorder.scratch = os.path.dirname(os.environ.get("HOME", "")).rstrip("/")
        # What the test driver says of each traced test, as JSON.
        self.tests: list[str] = []
        self.reads: Reads | None = None
        setattr(builtins, RECORDER, self.recorder)

    def watch_surroundings(self, project: str) -> None:
        """`project` is the original of the working folder, if that is a view."""
        folder = os.getcwd()
        self.recorder.view = folder[: -len(project)] if project and folder.endswith(project) else ""
        self.recorder.surroundings.follow_files(self.scratch, self.recorder.view)
        self.reads = TracedReads(self.recorder)

    def parse(self, source: bytes, path: str) -> _ast.Module:
        tree = compile(source, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, _ast.Module)
        return tree

    def instrument(self, source: bytes, path: str, name: str, is_imported: bool = False) -> _ast.Module:
        """Returns the rewritten tree of a file. `name` is what reports call it, and is empty for the main script."""
        rewriter = Rewriter(SourceFile(name, source), self.recorder.sites, self.recorder.user_code.attributes)
        tree = self.parse(source, path)
        return rewriter.bracket_module(tree) if is_imported else rewriter.visit_children(tree)

    def compile(self, source: bytes, path: str, name: str) -> CodeType:
        code: CodeType = compile(self.instrument(source, path, name, bool(name)), path, "exec", dont_inherit=True)
        return code

    def follow_imports(self, root: str, folders: Sequence[str]) -> None:
        """Traces each module that is later imported from under `folders`, and names its file relative to `root`."""
        self.root = root
        self.folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
        sys.meta_path.insert(0, self)

    def follows(self, path: str) -> bool:
        """A virtual environment inside a followed folder holds libraries, not the project's code."""
        path = os.path.realpath(path)
        inner = [path[len(folder) :] for folder in self.folders if path.startswith(folder)]
        return any("-packages/" not in one for one in inner)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Lets the other finders find a module, and changes only how its source is compiled."""
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.origin and is_source_loader(spec.loader) and self.follows(spec.origin):
            loader = spec.loader
            origin, shown = spec.origin, os.path.relpath(os.path.realpath(spec.origin), os.path.realpath(self.root))
            self.recorder.user_code.modules.add(name)
            # Bytecode on disk would not be traced.
            vars(loader)["get_code"] = lambda _name: self.compile(loader.get_data(origin), origin, shown)
        return spec

    def run_script(self, source: bytes) -> None:
        """Runs `source` as this process's main script, and then finishes."""
        starter, script = sys.modules["__main__"], Module("__main__")
        path = starter.__file__ or "case.py"
        code = self.compile(source, path, "")
        vars(script).update(__file__=path, __builtins__=builtins, __loader__=starter.__loader__)
        sys.modules["__main__"] = script
        try:
            exec(code, vars(script))
        except BaseException as error:
            # The search for the origin starts from the exception that ended the script.
            for event in self.recorder.unwind(error):
                if isinstance(error, Exception):
                    event.role = "crash"
            raise
        finally:
            self.finish()

    def finish(self) -> None:
        self.recorder.muted = self.recorder.root
        reply = self.reply()
        self.channel.send(reply.replace(self.scratch, "<scratch>") if self.scratch else reply)

    def reply(self) -> str:
        """Returns the log as `Log` in log.rs reads it. Importing `json` for it would take longer than the trace."""
        recorder = self.recorder
        sites: dict[Site, int] = {}
        files: dict[SourceFile, int] = {}
        subjects: dict[Subject, int] = {}
        events = []
        for event in recorder.log[:]:
            site = sites.setdefault(event.site, len(sites))
            subject = subjects.setdefault(event.subject, len(subjects)) if event.subject else -1
            inputs = list({source.index: None for source in event.inputs if source.index >= 0})
            events.append(
                f'[{event.key},{site},"{event.role}",{event.value},{subject},{json_bool(event.partial)},'
                f"{event.start},{inputs},{json_places(event, recorder.surroundings)}]"
            )
        lists = {
            "events": events,
            "sites": [
                f"[{files.setdefault(one.file, len(files))},{json_bool(one.kind in CALL_KINDS)},"
                f"{json_bool(one.reads_part())},{one.line},{one.span}]"
                for one in sites
            ],
            "files": [
                f"[{json_string(one.name)},{json_string(one.source.decode('utf-8', 'replace'))},{one.shape()}]"
                for one in files
            ],
            "subjects": [
                f'["{form}",{json_string(module)},{json_string(name)},{json_bool(standard)}]'
                for form, module, name, standard in subjects
            ],
            "values": [
                f"[{json_string(text)},{checksum},{','.join(map(json_bool, flags))},{json_place(place)}]"
                for text, checksum, *flags, place in list(recorder.values)
            ],
            "steps": [
                f"[{step.start},{json_bool(step.is_test)},{'null' if step.first_gap is None else step.first_gap}]"
                for step in recorder.steps
            ],
            "tests": self.tests,
        }
        fields = [f'"{name}":[{",".join(items)}]' for name, items in lists.items()]
        fields.append(f'"has_read_data":{json_bool(not self.reads or self.reads.has_read_data())}')
        return "{" + ",".join(fields) + "}"


def replace_own_file(source: bytes) -> None:
    """Overwrites the main script's file with the traced script, which tracebacks and `inspect` will read."""
    with open(sys.modules["__main__"].__file__ or "case.py", "wb") as own_file:
        own_file.write(source)
