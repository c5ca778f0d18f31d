"""A traced run that replies with short programs sliced out of the traced code, in place of a log.

failmap says which events differ between two Pythons, and which of them to slice a program for. It runs
each program on both Pythons before it shows one.
"""

from __future__ import annotations

import ast
import sys

from ..trace.events import Event
from ..trace.naming import is_guest_frame
from ..trace.recorder import Recorder
from ..trace.sites import CALL_KINDS, OPERATION_KINDS
from ..trace.tracer import Tracer, json_string
from .slicing import RunHistory, Slicer
from .syntax import literal_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

MAX_PROGRAMS = 8


class SlicingRecorder(Recorder):
    """Remembers each event's value and frame, and slices a program as soon as a target has ended."""

    def __init__(self, origins: list[dict[int, str]], differing: set[int]) -> None:
        super().__init__()
        self.history = RunHistory(self.user_code, differing, self.wrapped)
        # For each origin, the key of the event that each of its programs prints.
        self.programs: list[dict[str, int]] = [{} for _ in origins]
        self.targets: dict[int, list[tuple[str, dict[str, int]]]] = {}
        for targets, programs in zip(origins, self.programs):
            for key, print_as in targets.items():
                self.targets.setdefault(key, []).append((print_as, programs))

    def enter(self, site: int) -> Event:
        event = super().enter(site)
        if event.parent:
            frame = sys._getframe()
            while is_guest_frame(frame) and frame.f_back:
                frame = frame.f_back
            self.history.frames[event] = frame
            self.history.parts.setdefault(event.parent, []).append(event)
        return event

    def leave(self, event: Event, value: T) -> T:
        history, site = self.history, event.site
        if event.parent:
            history.values[event] = (value, literal_of(value))
            if site.kind == "name":
                history.names.setdefault(id(value), site.name)
            elif site.kind not in ("return", "lambda", "suspension"):
                history.created_by.setdefault(id(value), event)
                if event.key in history.differing:
                    history.created_by_differing[id(value)] = event
            if site.kind in CALL_KINDS and (value is None or site.kind != "call"):
                subject = self.resolver.of(site, event.operands)
                if subject or (site.is_method and not event.returns):
                    is_library = subject is not None and subject[1] not in ("builtins", "json")
                    history.side_effects.append((event, set(map(id, event.operands)), is_library))
        return super().leave(event, value)

    def pop(self, event: Event, error: BaseException | None = None) -> None:
        innermost = self.stack()[-1]
        if error is not None and id(error) not in self.history.raised_by and innermost.site.kind in OPERATION_KINDS:
            self.history.raised_by[id(error)] = innermost, error
        super().pop(event, error)

    def bind(self, names: dict[str, object]) -> None:
        super().bind(names)
        statement = self.stack()[-1]
        if self.is_recording() and statement.site.kind == "definition":
            for value in names.values():
                self.history.values[statement] = (value, None)
                self.history.created_by[id(value)] = statement

    def store_into(self, value: object, attribute: str) -> object:
        if self.is_recording() and self.stack()[-1].site.kind == "statement":
            is_library = not self.user_code.defines(type(value)) and type(value).__module__ != "builtins"
            self.history.side_effects.append((self.stack()[-1], {id(value)}, is_library))
        return super().store_into(value, attribute)

    def append(self, event: Event) -> None:
        super().append(event)
        for print_as, programs in self.targets.pop(event.key, ()):
            muted, self.muted = self.muted, self.root
            for effort in range(3 if len(programs) < MAX_PROGRAMS else 0):
                try:
                    programs.setdefault(Slicer(self.history, effort).program(event, print_as), event.key)
                except Exception:  # Slicing reads the traced code's objects, which may raise anything.
                    continue
            self.muted = muted


class SlicingTracer(Tracer):
    """Each origin says how to print some events: as a `value`, as one that `raises` somewhere, or as `items`."""

    def __init__(self, origins: list[dict[int, str]], differing: list[int]) -> None:
        self.slicing_recorder = SlicingRecorder(origins, set(differing))
        super().__init__(self.slicing_recorder)

    def parse(self, source: bytes, path: str) -> ast.Module:
        # The rewriter changes a tree in place, so each node is mapped to an unchanged copy.
        tree, original = super().parse(source, path), super().parse(source, path)
        self.slicing_recorder.history.original_nodes.update(zip(ast.walk(tree), ast.walk(original)))
        return tree

    def reply(self) -> str:
        pairs = (pair for programs in self.slicing_recorder.programs for pair in programs.items())
        return "[" + ",".join(f"[{key},{json_string(text)}]" for text, key in dict.fromkeys(pairs)) + "]"
