"""A traced run that, in place of a log, answers with short programs cut out of the traced code.

It is told which events differ between two Pythons, and which of them to cut a program for. Nothing
that it proposes is shown before failmap has run it on both.
"""

from __future__ import annotations

import ast
import sys

from cutting import Cutter, Memory, Uncuttable
from events import Event
from fragments import literal_of
from record import Recorder
from sites import CALLS
from tracer import Tracer, json_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_PROGRAMS = 8


class Witness(Recorder):
    """Remembers each event's value and frame, and cuts a program as soon as a target has ended."""

    def __init__(self, targets: dict[int, str], differing: set[int]) -> None:
        super().__init__()
        self.targets = targets
        self.memory = Memory(self.own, differing, self.wrapped)
        self.programs: dict[str, int] = {}

    def enter(self, site: int) -> Event:
        event = super().enter(site)
        if event.parent:
            frame = sys._getframe()
            while frame.f_globals is globals() and frame.f_back:
                frame = frame.f_back
            self.memory.frames[event] = frame
            self.memory.parts.setdefault(event.parent, []).append(event)
        return event

    def leave(self, event: Event, value: Any) -> Any:
        memory, site = self.memory, event.site
        if event.parent:
            memory.values[event] = (value, literal_of(value))
            if site.kind == "name":
                memory.names.setdefault(id(value), site.name)
            elif site.kind not in ("return", "lambda", "pause"):
                memory.births.setdefault(id(value), event)
                if event.key in memory.differing:
                    memory.differing_births[id(value)] = event
            if site.kind in CALLS and (value is None or site.kind != "call"):
                subject = self.namer.of(site, event.operands)
                if subject or (site.is_method and not event.returns):
                    is_library = subject is not None and subject[1] not in ("builtins", "json")
                    memory.commands.append((event, set(map(id, event.operands)), is_library))
        return super().leave(event, value)

    def bind(self, names: dict[str, object]) -> None:
        super().bind(names)
        statement = self.stack()[-1]
        if self.listening() and statement.site.kind == "definition":
            for value in names.values():
                self.memory.values[statement] = (value, None)
                self.memory.births[id(value)] = statement

    def store_into(self, value: object, attribute: str) -> object:
        if self.listening() and self.stack()[-1].site.kind == "statement":
            is_library = not self.own.defines(type(value)) and type(value).__module__ != "builtins"
            self.memory.commands.append((self.stack()[-1], {id(value)}, is_library))
        return super().store_into(value, attribute)

    def append(self, event: Event) -> None:
        super().append(event)
        way = self.targets.pop(event.key, None)
        if way is None or len(self.programs) >= MOST_PROGRAMS:
            return
        muted, self.muted = self.muted, self.root
        for effort in range(3):
            try:
                self.programs.setdefault(Cutter(self.memory, effort).program(event, way), event.key)
            except (Uncuttable, AttributeError, RecursionError, SyntaxError, ValueError):
                continue
        self.muted = muted


class CuttingTracer(Tracer):
    """`targets` says how to print each event: as a `value`, as one that `raises` somewhere, or as `items`."""

    def __init__(self, targets: dict[int, str], differing: list[int]) -> None:
        self.witness = Witness(targets, set(differing))
        super().__init__(self.witness)

    def parse(self, source: bytes, path: str) -> Any:
        # The rewriter changes a tree in place, so each node gets a twin that stays as it was written.
        tree, twin = super().parse(source, path), super().parse(source, path)
        self.witness.memory.written.update(zip(ast.walk(tree), ast.walk(twin)))
        return tree

    def answer(self) -> str:
        return "[" + ",".join(f"[{key},{json_text(text)}]" for text, key in self.witness.programs.items()) + "]"
