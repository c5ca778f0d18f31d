"""Slices a short program out of a traced run: one event, and only the code that it depends on.

An operand that was the same on both Pythons becomes a literal. Any other object is rebuilt by
the expression that created it, and the script's own classes and functions are copied.
"""

from __future__ import annotations

import ast
import builtins
import copy
import sys

from ..trace.describe import VALUE_MODULES, UserCode
from ..trace.events import Event
from ..trace.naming import is_module, namespace, public_module
from ..trace.sites import FRAME_KINDS
from .formatting import MAX_LINES, format_program
from .syntax import expression, field_as_call, literal_of, names_read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

# The bodies of these run many times or later, so they are copied whole.
SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class CannotSlice(Exception):
    """There is no short way to write some part of the program."""


def as_expression(node: ast.AST) -> ast.expr:
    if not isinstance(node, ast.expr):
        raise CannotSlice
    return node


def as_statement(node: ast.AST) -> ast.stmt:
    return node if isinstance(node, ast.stmt) else ast.Expr(as_expression(node))


class RunHistory:
    """What a `SlicingRecorder` keeps of a run. Objects are known by id, and kept alive so that no id is reused."""

    def __init__(self, user_code: UserCode, differing: set[int], wrapped: dict[int, list[int]]) -> None:
        self.user_code, self.differing, self.wrapped = user_code, differing, wrapped
        self.original_nodes: dict[ast.AST, ast.AST] = {}
        self.frames: dict[Event, FrameType] = {}
        self.parts: dict[Event, list[Event]] = {}
        # Each event's value, and the literal for it at that moment.
        self.values: dict[Event, tuple[object, str | None]] = {}
        self.names: dict[int, str] = {}
        self.created_by: dict[int, Event] = {}
        self.created_by_differing: dict[int, Event] = {}
        self.raised_by: dict[int, tuple[Event, BaseException]] = {}
        # Each call or store made for its effect, the ids of its operands, and whether it may change a library.
        self.side_effects: list[tuple[Event, set[int], bool]] = []


class Slicer:
    """With `effort` 1 it also repeats what was done to the objects, and with 2 what was done to any library."""

    def __init__(self, history: RunHistory, effort: int) -> None:
        self.history, self.effort = history, effort
        self.imports: dict[str, None] = {}
        # Each statement has the index of its event, which orders it.
        self.statements: list[tuple[int, ast.stmt]] = []
        self.variables: dict[int, tuple[str, int]] = {}
        self.taken: set[str] = set()
        self.repeated: set[Event] = set()
        # The index of the latest variable that was used. A statement that uses the variable must come after it.
        self.latest = -1

    def program(self, target: Event, print_as: str) -> str:
        last = self.rebuilt(target)
        if self.effort:
            self.repeat_side_effects(target)
        value = self.history.values.get(target, (None, None))[0]
        if print_as == "items" or hasattr(type(value), "__next__"):
            last = ast.Call(ast.Name("list", ast.Load()), [as_expression(last)], [])
        statements = [node for _, node in sorted(self.statements, key=lambda pair: pair[0])]
        text = format_program(
            list(self.imports),
            statements,
            last if isinstance(last, ast.stmt) else as_expression(last),
            may_raise=print_as == "raises",
        )
        if text is None:
            raise CannotSlice
        return text

    def repeat_side_effects(self, target: Event) -> None:
        # What other tests did is most often undone or of no concern.
        steps = target.event_log.steps
        first_test = next((step.start for step in steps if step.is_test), steps[-1].start)
        effects = [one for one in self.history.side_effects if not first_test <= one[0].index < steps[-1].start]
        for _ in range(MAX_LINES):
            for event, given, is_library in effects:
                reached = given.union(*(self.history.wrapped.get(one, ()) for one in given))
                is_wanted = not reached.isdisjoint(self.variables) or (is_library and self.effort > 1)
                if is_wanted and 0 <= event.index < target.index and not self.is_repeated(event):
                    self.add(event.index, as_statement(self.rebuilt(event)))

    def is_repeated(self, event: Event | None) -> bool:
        while event and event not in self.repeated:
            event = event.parent
        return event is not None

    def add(self, place: int, statement: ast.stmt) -> None:
        self.statements.append((place, statement))
        if len(self.statements) > 3 * MAX_LINES:
            raise CannotSlice

    def rebuilt_expression(self, event: Event) -> ast.expr:
        return as_expression(self.rebuilt(event))

    def rebuilt(self, event: Event) -> ast.AST:
        """Returns the event's own syntax, with each operand written so that it stands alone."""
        if event.site.kind == "name":
            return self.operand(event)
        if event.site.kind in (*FRAME_KINDS, "item", "suspension", "return", "iteration", "module"):
            raise CannotSlice
        node = self.history.original_nodes[event.site.node]
        self.repeated.add(event)
        if event.site.kind == "operator" and event.site.name == "truth":
            return ast.Call(ast.Name("bool", ast.Load()), [self.operand(self.history.parts[event][0])], [])
        if isinstance(node, ast.Call) and event.site.name in ("eval", "exec") and not event.site.is_method:
            self.bind_names_in_text(event, node)
        if isinstance(node, SCOPES) or (isinstance(node, ast.stmt) and hasattr(node, "body")):
            return self.copied(event, node)
        # A lambda that was called back is not an operand, though it ran within the call.
        operands = [part for part in self.history.parts.get(event, []) if part.site.kind not in FRAME_KINDS]
        parts = {self.history.original_nodes.get(part.site.node): part for part in reversed(operands)}
        built = self.with_operands(event, node, parts)
        if isinstance(built, ast.FormattedValue):
            return field_as_call(built)
        return built.value if isinstance(built, ast.NamedExpr) else built

    def with_operands(self, event: Event, node: ast.AST, parts: dict[ast.AST | None, Event]) -> ast.AST:
        def replaced(part: object) -> object:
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
            owner = self.history.values.get(parts[node.value], (None, None))[0]
            definition = self.history.created_by.get(id(owner))
            if node.attr == "__doc__" and definition and definition.site.kind == "definition" and not self.effort:
                return self.documented(self.history.original_nodes[definition.site.node])
            if is_module(owner) and owner.__name__ in self.history.user_code.modules:
                return self.value(getattr(owner, node.attr))
        return type(node)(**{field: replaced(getattr(node, field, None)) for field in node._fields})

    def named(self, event: Event) -> ast.expr:
        """Writes a name that `from module import name` bound to a value that differs."""
        _, module, name, _ = event.subject or ("", "", "", False)
        return self.qualified(module, name)

    def operand(self, event: Event) -> ast.expr:
        """What differs between the Pythons has to be computed again. Anything else may be written down."""
        if event not in self.history.values:  # It raised.
            return self.rebuilt_expression(event)
        value, literal = self.history.values[event]
        node = self.history.original_nodes[event.site.node]
        if id(value) in self.history.raised_by:
            return self.caught(*self.history.raised_by[id(value)])
        if event.site.kind == "name" and event.site.name == "__doc__" and type(value) is str:
            return self.docstring(event)
        if event.key in self.history.differing:
            if event.site.kind != "name":
                return self.rebuilt_expression(event)
            creation = self.history.created_by_differing.get(id(value)) or self.history.created_by.get(id(value))
            return self.named(event) if event.subject else self.variable(value, creation)
        if literal is None:
            return self.value(value)
        # `[0.1] * 10` reads better than what it gives.
        stands_alone = not names_read(node) and not isinstance(node, ast.FormattedValue)
        is_shorter = stands_alone and len(ast.unparse(node)) < len(literal)
        return as_expression(node) if is_shorter else expression(literal)

    def caught(self, raising: Event, error: BaseException) -> ast.expr:
        """Makes an exception again by running what raised it."""
        if id(error) not in self.variables:
            block: Any = ast.parse("try: pass\nexcept Exception as raised: caught = raised").body[0]
            block.body = [as_statement(self.rebuilt(raising))]
            self.variables[id(error)] = ("caught", raising.index)
            self.add(raising.index, block)
        return expression("caught")

    def docstring(self, event: Event) -> ast.expr:
        """The compiler makes `__doc__`, so the text has to be compiled as a docstring again."""
        owner: Event | None = event
        while owner and not (owner.site.kind == "definition" and isinstance(owner.site.node, ast.ClassDef)):
            owner = owner.parent
        if owner is None:
            raise CannotSlice
        return self.documented(self.history.original_nodes[owner.site.node])

    def documented(self, definition: Any) -> ast.expr:
        """Keeps the start of a long docstring, up to its second line of text."""
        lines = (ast.get_docstring(definition, clean=False) or "").split("\n")
        filled = [place for place, line in enumerate(lines) if line.strip()]
        short: Any = ast.parse(f"class {definition.name}: ''").body[0]
        short.body[0].value.value = "\n".join(lines[: filled[:2][-1] + 1])
        self.add(-1, short)
        return expression(f"{definition.name}.__doc__")

    def value(self, value: Any) -> ast.expr:
        """Returns an expression for an object. It prefers a name, or a repr that evaluates to an equal object."""
        cls, user_code = type(value), self.history.user_code
        if is_module(value) and value.__name__ not in user_code.modules:
            return self.qualified(public_module(value.__name__), "")
        if callable(value) and not user_code.defines(cls) and not user_code.defines(value):
            name = getattr(value, "__name__", None) or getattr(value, "_name", None) or ""
            owner = getattr(value, "__self__", None)
            module = public_module(getattr(value, "__module__", None) or type(owner).__module__, name, value)
            if namespace(sys.modules.get(module)).get(name) is value:
                return self.qualified(module, name)
        creation = self.history.created_by.get(id(value))
        # If the first attempt did not reproduce the difference, creating the object as the script did may.
        may_describe = not (creation and self.effort)
        if may_describe and cls.__module__.partition(".")[0] in VALUE_MODULES and "<" not in repr(value):
            module, text = public_module(cls.__module__), repr(value)
            return self.qualified(module, text[len(module) + 1 :] if text.startswith(module + ".") else text)
        if may_describe and type(cls).__module__ == "enum" and value._name_ in cls.__members__:
            return ast.Attribute(self.value(cls), value._name_, ast.Load())
        literal = literal_of(value)
        return expression(literal) if literal else self.variable(value, creation or self.import_of(value))

    def import_of(self, value: object) -> tuple[str, str] | None:
        """Returns the module and the name that imported an object which has no name of its own."""
        name = self.history.names.get(id(value), "")
        modules = (module for module, held in list(sys.modules.items()) if namespace(held).get(name, self) is value)
        libraries = [one for one in modules if one not in self.history.user_code.modules]
        return (min(libraries, key=lambda one: ("_" in one, len(one))), name) if libraries else None

    def qualified(self, module: str, name: str) -> ast.expr:
        if module == "builtins" and name:
            return expression(name)
        self.imports[f"import {module}"] = None
        return expression(f"{module}.{name}" if name else module)

    def variable(self, value: object, creation: Event | tuple[str, str] | None) -> ast.expr:
        if creation is None:
            raise CannotSlice
        if isinstance(creation, tuple):
            return self.qualified(*creation)
        if id(value) not in self.variables:
            is_definition = creation.site.kind == "definition"
            name = (
                getattr(creation.site.node, "name", "") if is_definition else self.history.names.get(id(value), "value")
            )
            name = type(value).__name__.lower() if name == "self" else name
            while name in self.taken and not is_definition:
                name += "_"
            self.taken.add(name)
            self.variables[id(value)] = (name, creation.index)
            node = self.rebuilt(creation)
            target = ast.Name(name, ast.Store())
            self.add(creation.index, as_statement(node) if is_definition else ast.Assign([target], as_expression(node)))
        name, place = self.variables[id(value)]
        self.latest = max(self.latest, place)
        return ast.Name(name, ast.Load())

    def copied(self, event: Event, node: ast.AST) -> ast.AST:
        """Returns code as it was written, after giving a value to each name that it reads."""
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

    def without_unused_methods(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, ast.ClassDef) or self.effort:
            return node
        called = {
            self.history.original_nodes.get(one.site.node) for one in self.history.frames if one.site.kind == "function"
        }
        shorter = copy.copy(node)
        shorter.body = [one for one in node.body if not isinstance(one, ast.FunctionDef) or one in called] or [
            ast.Pass()
        ]
        return shorter

    def bind_name(self, event: Event, name: str) -> None:
        """Gives `name` the value that it has where `event` ran, by an import if that will do."""
        frame = self.history.frames[event]
        scope = frame.f_locals if name in frame.f_locals else frame.f_globals
        if name in self.taken or name not in scope or scope[name] is getattr(builtins, name, self):
            return
        self.history.names[id(scope[name])] = name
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
            used = (ast.unparse(one) for one in self.history.original_nodes.values() if isinstance(one, ast.Attribute))
            for inner in used:
                if inner.startswith(name + ".") and inner in sys.modules:
                    self.imports[f"import {inner}"] = None
        self.taken.add(name)
        self.latest = max(outer, self.latest)
