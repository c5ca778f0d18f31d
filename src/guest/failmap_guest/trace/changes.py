"""Knows which event last changed each object, file, variable or module, so that its readers can be linked to it."""

from __future__ import annotations

from _thread import get_ident
from _weakref import ref
from binascii import crc32

from .describe import is_container
from .events import Event, EventLog
from .naming import is_module, namespace
from .sites import CALL_KINDS
from .surroundings import SETTERS, SHARING_MODULES, Place, Surroundings

MAX_INPUTS = 50


class ChangeLog(EventLog):
    def __init__(self) -> None:
        self.surroundings = Surroundings()
        # The modules that a test has patched, which the runner restores, each with its state before.
        self.patched: list[tuple[Place, int]] = []
        # The last event that may have changed an object. A container is kept alive so that its id is not reused.
        self.changes: dict[int, tuple[Event, object]] = {}
        # The objects that an object may write through to.
        self.wrapped: dict[int, list[int]] = {}
        # A weak reference to each object in those two. Once it is None, the id may have been reused.
        self.lives: dict[int, object] = {}
        super().__init__()

    def begin_step(self, key: int, is_test: bool, max_events: int, seconds: float) -> None:
        super().begin_step(key, is_test, max_events, seconds)
        while self.patched:
            place, state = self.patched.pop()
            place.state = state

    def state_of(self, name: str) -> int:
        # What this runs may have been patched with traced code.
        self.describing.add(get_ident())
        try:
            return self.surroundings.state_of(name)
        finally:
            self.describing.discard(get_ident())

    def meet(self, event: Event, name: str) -> None:
        """Notes the state of a place that `event` may depend on, unless it has met the place before."""
        if event.met is None:
            event.met = {}
        if name not in event.met:
            change = self.changes.get(id(self.surroundings.places.get(name)))
            event.met[name] = self.state_of(name), change[0] if change else None

    def meet_file(self, event: Event, value: object) -> None:
        if self.surroundings.folders and event.site.kind in CALL_KINDS:
            self.describing.add(get_ident())
            path = self.surroundings.path_in(value)
            self.describing.discard(get_ident())
            if path:
                self.meet(event, path)

    def change_place(self, event: Event, name: str) -> None:
        place = self.surroundings.place(name)
        effect = self.log_value(event, event.site, "effect", place, event.inputs[:MAX_INPUTS])
        effect.subject = event.subject
        self.record_change(place, effect)

    def change_settings(self, event: Event, module: str, is_reset: bool = False) -> None:
        """A module's state is a checksum of all that was done to its settings."""
        if module not in self.user_code.modules:
            name = module.partition(".")[0]
            place = self.surroundings.place(name)
            if is_reset:
                self.changes.pop(id(place), None)
            done = ascii([event.site.key, *(one.checksum for one in event.inputs[:MAX_INPUTS])])
            place.state = crc32(done.encode(), 0 if is_reset else place.state)
            self.change_place(event, name)

    def meet_settings(self, event: Event) -> None:
        if event.subject and event.subject[1].partition(".")[0] in self.surroundings.places:
            self.meet(event, event.subject[1].partition(".")[0])

    def change_surroundings(self, call: Event, is_new_object: bool) -> list[object]:
        """Returns the places that a new object, such as an open file, may go on to change."""
        self.meet_settings(call)
        _, module, name, _ = call.subject or ("", "builtins", "", True)
        name, callee = name.rpartition(".")[2], call.operands[0] if call.operands else None
        is_shared = not call.site.is_method or is_module(callee) or module in SHARING_MODULES
        is_setter = call.site.kind == "discarded call" and name.startswith(SETTERS)
        if module != "builtins" and is_shared and (is_setter or module.endswith("random")):
            self.change_settings(call, module, is_reset=name == "seed")
        elif is_setter and call.operands[1:] and is_module(call.operands[1]):
            patched = namespace(call.operands[1])["__name__"]
            if module != "builtins":
                place = self.surroundings.place(patched.partition(".")[0])
                self.patched.append((place, place.state))
            self.change_settings(call, patched)
        held: list[object] = []
        for path, (before, _) in list((call.met or {}).items()):
            if path.startswith("/") and (module != "builtins" or is_new_object):
                after = self.state_of(path)
                if after != before:
                    self.change_place(call, path)
                    self.change_place(call, path.rpartition("/")[0] or "/")
                held += [self.surroundings.place(path)] if after else []
        return held

    def forget_with(self, value: object) -> None:
        """A later object with the same id must not inherit the history of `value`."""
        identity, changes, wrapped, lives = id(value), self.changes, self.wrapped, self.lives

        def forget(_: object) -> None:
            changes.pop(identity, None)
            wrapped.pop(identity, None)
            lives[identity] = None

        if not lives.get(identity):
            try:
                lives[identity] = ref(value, forget)
            except TypeError:
                lives.pop(identity, None)

    def record_change(self, value: object, event: Event) -> None:
        self.forget_with(value)
        inner = () if is_container(value) else self.wrapped.get(id(value), ())
        for identity in (id(value), *(one for one in inner if self.lives.get(one, True))):
            if identity in self.changes:
                event.inputs.append(self.changes[identity][0])
            self.changes[identity] = (event, value if is_container(value) else None)
            self.resolver.record_writer(identity, event.subject)
