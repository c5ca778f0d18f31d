"""The sample's end of the link. It does whatever the fixture asks, and knows nothing of the checks."""

import builtins
import os
import sys

from .link import STREAMS, Link
from .shape import instance_dict
from .wire import Wire, take_standard_input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .shape import Shape


class SampleLink(Link):
    def __init__(self, wire: Wire) -> None:
        super().__init__(wire)
        self.redirected: dict[str, object] = {}
        # The classes that the sample has redefined, and their instances that have just come from the fixture.
        self.redefined: list[str] = []
        self.arrivals: list[object] = []

    def run(self, redefined: str) -> None:
        """Serves the fixture. An exception that the fixture did not catch is raised again, with its traceback."""
        self.streams = {name: getattr(sys, name) for name, _, _ in STREAMS}
        # The fixture has prepared the libraries by now, and the sample's first message must not undo that.
        libraries, self.libraries = self.libraries, []
        if "<warnings>" in self.shared:
            warnings: Any = __import__("warnings")
            warnings.simplefilter("always")
            warnings.showwarning = lambda warning, *_: self.ask("warn", warning)
        self.redefined = redefined.split()
        self.send(["return", redefined, "", None])
        self.libraries = libraries
        _, is_uncaught = self.serve()
        self.variables = {}
        self.write_variables()
        if is_uncaught and self.raised:
            raise self.raised

    def receive(self) -> "list[Any]":
        message = super().receive()
        arrivals, self.arrivals = self.arrivals, []
        if arrivals and message[0] != "end":
            try:
                for construction in self.ask("constructions", None, "", *arrivals):
                    self.construct(*construction)
            except BaseException as error:
                self.give_up(error)
        return message

    def build_instance(self, cls: type, code: object, *arguments: object) -> "tuple[object, Shape]":
        value, shape = super().build_instance(cls, code, *arguments)
        if self.redefined and self.name_of(cls) in self.redefined:
            self.arrivals.append(value)
        return value, shape

    def construct(self, value: "Any", values: "Any", keywords: "Any", changed: "dict[str, object]") -> None:
        """Gives an instance the attributes that it would have if the fixture had called the sample's class."""
        instance_dict(value).clear()
        type(value).__init__(value, *values, **keywords)
        shape = self.shape_of(type(value))
        shape.set_state(value, {**shape.state(value), **changed})

    def answer(self, request: "list[Any]") -> "list[Any]":
        reply = super().answer(request)
        if reply[0] == "raise":
            self.raised = reply[1]
        return reply

    def perform(self, verb: str, target: "Any", name: str, keywords: "Any", *values: object) -> object:
        if verb == "state":
            return self.shape_of(type(target)).state(target)
        return super().perform(verb, target, name, keywords, *values)

    def write_variables(self) -> None:
        super().write_variables()
        for patch in self.patches:
            patch.write(self.variables)
        for name, _, key in STREAMS:
            stream = self.variables.get(key)
            if stream is not self.redirected.get(name):
                self.redirected[name] = stream
                setattr(sys, name, self.streams[name] if stream is None else stream)

    def build(self, tag: str, parts: "list[Any]") -> "tuple[object, Any]":
        if tag != "m":
            return super().build(tag, parts)
        module, *path = parts
        if module is None:
            return object(), None
        __import__(module)
        found = sys.modules[module]
        for name in path:
            found = getattr(found, name)
        return found, None

    def hang_up(self) -> "NoReturn":
        try:
            self.streams["stdout"].flush()
        finally:
            os._exit(0)

    def give_up(self, error: BaseException) -> "NoReturn":
        # It must not reach the sample's code, which could catch it and go on with a table that is out of step.
        sys.stderr = self.streams["stderr"]
        sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1)


def install_sample(wire: "Wire | None" = None) -> None:
    """Gives the script the function with which it joins the link."""
    link = SampleLink(wire or take_standard_input())

    def serve(shared: str, common: str, redefined: str) -> None:
        link.join(sys._getframe(1).f_globals, shared, common)
        link.run(redefined)

    vars(builtins).update(_failmap_sample=serve)
