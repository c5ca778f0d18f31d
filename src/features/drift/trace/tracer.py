"""A traced run: which code is rewritten, how it starts, and the log that it leaves.

`Tracer` knows nothing of how the code is run. `run_script` is one way in; a test runner is another.
"""

from __future__ import annotations

import _ast
import builtins
import os
import sys

from describe import Module
from record import Recorder
from rewrite import RECORDER, Rewriter
from sites import CALLS, Site, SourceFile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType
    from typing import Any

    from naming import Subject

# Starts the last line of stdout, which holds the tracer's answer as JSON.
MARK = b"\n\0failmap-trace"
JSON_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


def json_text(text: str) -> str:
    return '"' + text.translate(JSON_ESCAPES) + '"'


def json_flag(flag: bool) -> str:
    return "true" if flag else "false"


class Tracer:
    """Make one before any traced code runs, and call `finish` after the last."""

    def __init__(self, recorder: Recorder | None = None, channel: int | None = None) -> None:
        self.recorder = recorder or Recorder()
        self.root = ""
        self.folders: tuple[str, ...] = ()
        # Traced code may point its stdout elsewhere.
        self.channel = channel or os.dup(1)
        # Its name is new in every run, and a report should not be.
        self.scratch = os.path.dirname(os.environ.get("HOME", "")).rstrip("/")
        setattr(builtins, RECORDER, self.recorder)

    def parse(self, source: bytes, path: str) -> Any:
        return compile(source, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)

    def instrument(self, source: bytes, path: str, name: str) -> Any:
        """The rewritten tree of a file. `name` is what reports call it, and is empty for the main script."""
        rewriter = Rewriter(SourceFile(name, source), self.recorder.sites, self.recorder.own.attributes)
        return rewriter.visit(self.parse(source, path))

    def compile(self, source: bytes, path: str, name: str) -> CodeType:
        code: CodeType = compile(self.instrument(source, path, name), path, "exec", dont_inherit=True)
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

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Lets the other finders find a module, and changes only how its source is compiled."""
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.origin and type(spec.loader).__name__ == "SourceFileLoader" and self.follows(spec.origin):
            loader: Any = spec.loader
            origin, shown = spec.origin, os.path.relpath(os.path.realpath(spec.origin), os.path.realpath(self.root))
            self.recorder.own.modules.add(name)
            # Bytecode on disk would not be traced.
            loader.get_code = lambda _name: self.compile(loader.get_data(origin), origin, shown)
        return spec

    def run_script(self, source: bytes) -> None:
        """Runs `source` as this process's main script, and then finishes."""
        starter, script = sys.modules["__main__"], Module("__main__")
        path = starter.__file__ or "case.py"
        code = self.compile(source, path, "")
        vars(script).update(__file__=path, __builtins__=builtins, __loader__=starter.__loader__)
        sys.modules.update(_failmap_starter=starter, __main__=script)
        try:
            exec(code, vars(script))
        except BaseException as error:
            self.note_uncaught(error)
            raise
        finally:
            self.finish()

    def note_uncaught(self, error: BaseException) -> None:
        """Makes the exception that ended the traced code a place to walk back from."""
        stack = self.recorder.stack()
        if len(stack) > 1:
            self.recorder.close(stack[1], error)
        if isinstance(error, Exception):
            for event in self.recorder.last_raised:
                event.role = "crash"

    def finish(self) -> None:
        self.recorder.muted = self.recorder.root
        text = self.answer().replace(self.scratch, "<scratch>") if self.scratch else self.answer()
        answer = MARK + text.encode("utf-8", "replace") + b"\n"
        while answer:
            answer = answer[os.write(self.channel, answer) :]

    def answer(self) -> str:
        """The log, as `Log` in log.rs reads it. Importing `json` for it would take longer than the trace."""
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
                f'[{event.key},{site},"{event.role}",{event.value},{subject},{json_flag(event.partial)},{inputs}]'
            )
        lists = {
            "events": events,
            "sites": [
                f"[{files.setdefault(one.file, len(files))},{json_flag(one.kind in CALLS)},{one.line},{one.span}]"
                for one in sites
            ],
            "files": [
                f"[{json_text(one.name)},{json_text(one.source.decode('utf-8', 'replace'))},{one.shape()}]"
                for one in files
            ],
            "subjects": [
                f'["{form}",{json_text(module)},{json_text(name)},{json_flag(standard)}]'
                for form, module, name, standard in subjects
            ],
            "values": [
                f"[{json_text(text)},{checksum},{json_flag(opaque)},{json_flag(raised)}]"
                for text, checksum, opaque, raised in list(recorder.values)
            ],
        }
        fields = [f'"{name}":[{",".join(items)}]' for name, items in lists.items()]
        return f'{{{",".join(fields)},"first_gap":{"null" if recorder.first_gap is None else recorder.first_gap}}}'


def replace_own_file(source: bytes) -> None:
    """Puts a script in the starter's place on disk, for tracebacks and `inspect`."""
    with open(sys.modules["__main__"].__file__ or "case.py", "wb") as own_file:
        own_file.write(source)
