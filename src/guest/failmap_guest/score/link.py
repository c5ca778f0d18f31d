"""One end of the conversation between a fixture and a sample.

The two take turns. A message is a request, or the reply to the latest open one, so calls can nest in both directions.
It holds the shared variables, a verb, a target, a name, keywords and values.
"""

import _thread
import sys

from .files import Files
from .libraries import LIBRARIES, library_state, set_library_state
from .objects import Objects
from .patches import Patch
from .shape import is_special
from .table import Table
from .wire import MESSAGE, Wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Threads take turns too.
LOCK = _thread.RLock()  # type: ignore[attr-defined,unused-ignore]
# Each one's name in `sys`, that of its original, and its key among the variables.
STREAMS = [(name, f"__{name}__", f"<{name}>") for name in ("stdin", "stdout", "stderr")]


class Link(Objects):
    def __init__(self, wire: Wire) -> None:
        super().__init__({}, [])
        self.wire, self.table = wire, Table(self)
        self.variables: dict[str, Any] = {}
        self.files: Files | None = None
        # The latest exception that left the sample.
        self.raised: BaseException | None = None

    def join(self, namespace: "dict[str, Any]", shared: str, common: str) -> None:
        """`shared` lists what the two scripts have as one: variables, `<libraries>`, `=patches` and `@files`."""
        self.namespace, self.shared = namespace, shared.split()
        self.common = [name for name in common.split() if f"=__main__.{name}" not in self.shared]
        self.names = [word for word in self.shared if word[0] not in "<=@"]
        self.libraries = [word for word in self.shared if word in LIBRARIES]
        self.patches = [Patch(word[1:]) for word in self.shared if word[0] == "="]
        if "<files>" in self.shared:
            self.files = self.share_files()

    def share_files(self) -> Files:
        return Files()

    def hang_up(self) -> "NoReturn":
        """Ends this process, since the other has ended."""
        raise NotImplementedError

    def give_up(self, error: BaseException) -> "NoReturn":
        """Ends this process, since a message could not be written or read."""
        raise NotImplementedError

    def ask(self, verb: str, target: object, name: str = "", /, *values: object, **keywords: object) -> "Any":
        with LOCK:
            self.send([verb, target, name, keywords or None, *values])
            verb, result = self.serve()
        if verb == "raise":
            self.note_raised(result)
            raise result
        return result

    def note_raised(self, error: BaseException) -> None:
        pass

    def serve(self) -> "tuple[str, Any]":
        """Answers requests until something else comes."""
        while True:
            message = self.receive()
            if message[0] in ("return", "raise", "end"):
                return message[0], message[1]
            reply = self.answer(message)
            # Arguments that nothing else holds can now be forgotten.
            del message
            self.send(reply)
            del reply

    def answer(self, request: "list[Any]") -> "list[Any]":
        try:
            return ["return", self.perform(*request), "", None]
        except BaseException as error:
            return ["raise", error, "", None]

    def perform(self, verb: str, target: "Any", name: str, keywords: "Any", *values: object) -> object:
        if verb == "call" and name == "__call__":
            return target(*values, **keywords or {})
        if verb == "call":
            method = getattr(type(target) if is_special(name) else target, name)
            # A mock's special methods are mocks, which are not bound.
            if is_special(name) and hasattr(type(method), "__get__"):
                method = method.__get__(target)
            return method(*values, **keywords or {})
        if verb == "get":
            return getattr(target, name)
        if verb == "set":
            setattr(target, name, *values)
            return None
        if verb == "copy" and name in ("copy", "deepcopy"):
            return getattr(__import__("copy"), name)(target)
        if verb == "await":
            return run_to_end(target)
        raise ValueError(verb)

    def send(self, message: "list[Any]") -> None:
        if self.is_busy:
            raise RuntimeError("an object of the other process is needed in order to copy this value")
        self.is_busy = True
        try:
            self.read_variables()
            text = self.table.encode([self.variables, *message])
            self.wire.add(MESSAGE, self.files.wrap(text) if self.files else text)
        except Exception as error:
            self.give_up(error)
        self.is_busy = False

    def receive(self) -> "list[Any]":
        data = self.wire.receive()
        if not data:
            self.hang_up()
        self.is_busy = True
        try:
            text = data.decode("utf-8", "surrogatepass")
            variables, *message = self.table.decode(self.files.unwrap(text) if self.files else text)
            if type(variables) is not dict or len(message) < 4 or not type(message[0]) is type(message[2]) is str:
                raise TypeError("not a message")
            self.variables = variables
            self.write_variables()
        except Exception as error:
            self.give_up(error)
        self.is_busy = False
        return message

    def read_variables(self) -> None:
        for name in self.names:
            if name in self.namespace:
                self.variables[name] = self.namespace[name]
        for name in self.libraries:
            state = library_state(name)
            if state != self.variables.get(name):
                self.variables[name] = state

    def write_variables(self) -> None:
        for name in self.names:
            if name in self.variables:
                self.namespace[name] = self.variables[name]
        for name in self.libraries:
            if name in self.variables:
                set_library_state(name, self.variables[name])


def run_to_end(awaitable: "Any") -> object:
    async def wait() -> object:
        return await awaitable

    asyncio = sys.modules.get("asyncio")
    if asyncio and asyncio._get_running_loop() is None:
        return asyncio.run(wait())
    # A running loop is waiting for this very answer, so only what needs no loop can finish.
    steps = wait()
    try:
        while steps.send(None) is None:
            pass
    except StopIteration as end:
        return end.value
    raise RuntimeError("it waits for an event loop that is waiting for the other process")
