"""Cuts a short program out of a traced run: one event, and only what it takes to get there.

An operand that was the same on both Pythons becomes a literal. Any other object is made again by
the expression that first gave it, and the script's own classes and functions are copied.
"""

from __future__ import annotations

import ast
import builtins
import copy
import sys

from describe import VALUE_MODULES, Own
from events import Event
from fragments import expression, field_as_call, literal_of, names_read
from layout import MOST_LINES, lay_out
from naming import is_module, namespace, public_module
from sites import FRAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

# Their insides run many times or later, so they are copied whole.
SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Uncuttable(Exception):
    """There is no short way to write some part of the program."""


class Memory:
    """What a `Witness` keeps of a run. Objects are known by id, and held so that no id is used twice."""

    def __init__(self, own: Own, differing: set[int], wrapped: dict[int, list[int]]) -> None:
        self.own, self.differing, self.wrapped = own, differing, wrapped
        self.written: dict[ast.AST, Any] = {}
        self.frames: dict[Event, FrameType] = {}
        self.parts: dict[Event, list[Event]] = {}
        # Each event's value, and the literal for it at that moment.
        self.values: dict[Event, tuple[Any, str | None]] = {}
        self.names: dict[int, str] = {}
        self.births: dict[int, Event] = {}
        self.differing_births: dict[int, Event] = {}
        # Calls and stores made for their effect: the objects they were given, and whether a library's state may change.
        self.commands: list[tuple[Event, set[int], bool]] = []


class Cutter:
    """With `effort` 1 it also repeats what was done to the objects, and with 2 what was done to any library."""

    def __init__(self, memory: Memory, effort: int) -> None:
        self.memory, self.effort = memory, effort
        self.imports: dict[str, None] = {}
        # Each with its place in the run.
        self.statements: list[tuple[int, Any]] = []
        self.variables: dict[int, tuple[str, int]] = {}
        self.taken: set[str] = set()
        self.repeated: set[Event] = set()
        # The place of the latest variable that was used, which a statement that uses it must follow.
        self.latest = -1

    def program(self, target: Event, way: str) -> str:
        last = self.rebuilt(target)
        if self.effort:
            self.repeat_commands(target)
        value = self.memory.values.get(target, (None, None))[0]
        if way == "items" or hasattr(type(value), "__next__"):
            last = ast.Call(ast.Name("list", ast.Load()), [last], [])
        statements = [node for _, node in sorted(self.statements, key=lambda pair: pair[0])]
        text = lay_out(list(self.imports), statements, last, may_raise=way == "raises")
        if text is None:
            raise Uncuttable
        return text

    def repeat_commands(self, target: Event) -> None:
        for _ in range(MOST_LINES):
            for event, given, is_library in self.memory.commands:
                reached = given.union(*(self.memory.wrapped.get(one, ()) for one in given))
                is_wanted = not reached.isdisjoint(self.variables) or (is_library and self.effort > 1)
                if is_wanted and 0 <= event.index < target.index and not self.is_repeated(event):
                    node = self.rebuilt(event)
                    self.add(event.index, node if isinstance(node, ast.stmt) else ast.Expr(node))

    def is_repeated(self, event: Event | None) -> bool:
        while event and event not in self.repeated:
            event = event.parent
        return event is not None

    def add(self, place: int, statement: Any) -> None:
        self.statements.append((place, statement))
        if len(self.statements) > 3 * MOST_LINES:
            raise Uncuttable

    def rebuilt(self, event: Event) -> Any:
        """The event's own syntax, with each operand written so that it stands alone."""
        node = self.memory.written[event.site.node]
        if event.site.kind == "name":
            return self.operand(event)
        if event.site.kind in (*FRAMES, "item", "pause", "return", "turn"):
            raise Uncuttable
        self.repeated.add(event)
        if event.site.kind == "operator" and event.site.name == "truth":
            return ast.Call(ast.Name("bool", ast.Load()), [self.operand(self.memory.parts[event][0])], [])
        if isinstance(node, ast.Call) and event.site.name in ("eval", "exec") and not event.site.is_method:
            self.bind_names_in_text(event, node)
        if isinstance(node, SCOPES) or (isinstance(node, ast.stmt) and hasattr(node, "body")):
            return self.copied(event, node)
        # A lambda that was called back is no operand, though it ran within the call.
        operands = [part for part in self.memory.parts.get(event, []) if part.site.kind not in FRAMES]
        parts = {self.memory.written.get(part.site.node): part for part in reversed(operands)}
        built = self.with_operands(event, node, parts)
        if isinstance(built, ast.FormattedValue):
            return field_as_call(built)
        return built.value if isinstance(built, ast.NamedExpr) else built

    def with_operands(self, event: Event, node: Any, parts: dict[Any, Event]) -> Any:
        def replaced(part: Any) -> Any:
            if isinstance(part, list):
                return [replaced(one) for one in part]
            if not isinstance(part, ast.AST):
                return part
            if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
                if isinstance(node, ast.AugAssign):
                    self.bind_name(event, part.id)
                return part
            if part in parts and not isinstance(part, ast.FormattedValue):
                return self.operand(parts[part])
            if part in parts:
                return ast.FormattedValue(self.operand(parts[part]), -1, None)
            if isinstance(part, (ast.Name, *SCOPES)):  # It was not reached, or it is not an event.
                return self.copied(event, part)
            return self.with_operands(event, part, parts)

        if isinstance(node, ast.Attribute) and node.value in parts:
            holder = self.memory.values.get(parts[node.value], (None, None))[0]
            if is_module(holder) and holder.__name__ in self.memory.own.modules:
                return self.value(getattr(holder, node.attr))
        return type(node)(**{field: replaced(getattr(node, field, None)) for field in node._fields})

    def named(self, event: Event) -> Any:
        """A name that `from module import name` bound to a value that differs."""
        _, module, name, _ = event.subject or ("", "", "", False)
        return self.qualified(module, name)

    def operand(self, event: Event) -> Any:
        """What differs between the Pythons has to be computed again. Anything else may be written down."""
        if event not in self.memory.values:  # It raised.
            return self.rebuilt(event)
        value, literal = self.memory.values[event]
        node = self.memory.written[event.site.node]
        if event.key in self.memory.differing:
            if event.site.kind != "name":
                return self.rebuilt(event)
            birth = self.memory.differing_births.get(id(value)) or self.memory.births.get(id(value))
            return self.named(event) if event.subject else self.variable(value, birth)
        if literal is None:
            return self.value(value)
        # `[0.1] * 10` reads better than what it gives.
        stands_alone = not names_read(node) and not isinstance(node, ast.FormattedValue)
        is_shorter = stands_alone and len(ast.unparse(node)) < len(literal)
        return node if is_shorter else expression(literal)

    def value(self, value: Any) -> Any:
        """An expression for an object, by its name or its repr if it has one that makes it again."""
        kind, own = type(value), self.memory.own
        if is_module(value) and value.__name__ not in own.modules:
            return self.qualified(public_module(value.__name__), "")
        if callable(value) and not own.defines(kind) and not own.defines(value):
            name = getattr(value, "__name__", None) or getattr(value, "_name", None) or ""
            holder = getattr(value, "__self__", None)
            module = public_module(getattr(value, "__module__", None) or type(holder).__module__, name, value)
            if namespace(sys.modules.get(module)).get(name) is value:
                return self.qualified(module, name)
        birth = self.memory.births.get(id(value))
        # If a first try did not hold, the script's own way of making the object may.
        may_describe = not (birth and self.effort)
        if may_describe and kind.__module__.partition(".")[0] in VALUE_MODULES and "<" not in repr(value):
            module, text = public_module(kind.__module__), repr(value)
            return self.qualified(module, text[len(module) + 1 :] if text.startswith(module + ".") else text)
        if may_describe and type(kind).__module__ == "enum" and value._name_ in kind.__members__:
            return ast.Attribute(self.value(kind), value._name_, ast.Load())
        literal = literal_of(value)
        return expression(literal) if literal else self.variable(value, birth or self.import_of(value))

    def import_of(self, value: Any) -> Any:
        """The import that brought in an object which has no name of its own."""
        name = self.memory.names.get(id(value), "")
        modules = (module for module, held in list(sys.modules.items()) if namespace(held).get(name, self) is value)
        libraries = [one for one in modules if one not in self.memory.own.modules]
        return (min(libraries, key=lambda one: ("_" in one, len(one))), name) if libraries else None

    def qualified(self, module: str, name: str) -> Any:
        if module == "builtins" and name:
            return expression(name)
        self.imports[f"import {module}"] = None
        return expression(f"{module}.{name}" if name else module)

    def variable(self, value: Any, birth: Any) -> Any:
        if birth is None:
            raise Uncuttable
        if isinstance(birth, tuple):
            return self.qualified(*birth)
        if id(value) not in self.variables:
            is_definition = birth.site.kind == "definition"
            name = birth.site.node.name if is_definition else self.memory.names.get(id(value), "value")
            name = type(value).__name__.lower() if name == "self" else name
            while name in self.taken and not is_definition:
                name += "_"
            self.taken.add(name)
            self.variables[id(value)] = (name, birth.index)
            node = self.rebuilt(birth)
            self.add(birth.index, node if is_definition else ast.Assign([ast.Name(name, ast.Store())], node))
        name, place = self.variables[id(value)]
        self.latest = max(self.latest, place)
        return ast.Name(name, ast.Load())

    def copied(self, event: Event, node: Any) -> Any:
        """Code as it was written, after giving a value to each name that it reads."""
        node = copy.deepcopy(self.without_unused_methods(node))
        own_name = getattr(node, "name", None)
        for name in names_read(node):
            if name != own_name:
                self.bind_name(event, name)
        return node

    def bind_names_in_text(self, event: Event, call: ast.Call) -> None:
        """The text that `eval` runs reads the caller's names."""
        text = getattr(call.args[0], "value", None) if len(call.args) == 1 else None
        for name in names_read(ast.parse(text)) if isinstance(text, str) else []:
            self.bind_name(event, name)

    def without_unused_methods(self, node: Any) -> Any:
        if not isinstance(node, ast.ClassDef) or self.effort:
            return node
        called = {self.memory.written.get(one.site.node) for one in self.memory.frames if one.site.kind == "function"}
        shorter = copy.copy(node)
        shorter.body = [one for one in node.body if not isinstance(one, ast.FunctionDef) or one in called] or [
            ast.Pass()
        ]
        return shorter

    def bind_name(self, event: Event, name: str) -> None:
        """Gives `name` the value that it has where `event` ran, by an import if that will do."""
        frame = self.memory.frames[event]
        scope = frame.f_locals if name in frame.f_locals else frame.f_globals
        if name in self.taken or name not in scope or scope[name] is getattr(builtins, name, self):
            return
        self.memory.names[id(scope[name])] = name
        outer, self.latest = self.latest, -1
        known = dict(self.imports)
        node = self.value(scope[name])
        text = ast.unparse(node)
        module, _, last = text.rpartition(".")
        if f"import {module}" in self.imports and last.isidentifier() and not is_module(scope[name]):
            self.imports = {**known, f"from {module} import {last}" + f" as {name}" * (name != last): None}
        elif f"import {text}" in self.imports and text != name:
            self.imports = {**known, f"import {text} as {name}": None}
        elif text != name:
            self.add(self.latest, ast.Assign([ast.Name(name, ast.Store())], node))
        elif is_module(scope[name]):
            # `import a.b` binds only `a`.
            used = (ast.unparse(one) for one in self.memory.written.values() if isinstance(one, ast.Attribute))
            for inner in used:
                if inner.startswith(name + ".") and inner in sys.modules:
                    self.imports[f"import {inner}"] = None
        self.taken.add(name)
        self.latest = max(outer, self.latest)
