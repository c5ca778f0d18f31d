"""Names the library code that an operation really ran, from the operands that it was given.

`f"{x}"`, `format(x)` and `"{}".format(x)` all run `type(x).__format__`, so all get that name. An
operation that only moves the script's own data about has no subject.
"""

from __future__ import annotations

import _ast
import sys

from .describe import FUNCTION_TYPES, MappingProxy, UserCode, has_type
from .naming import (
    ABSENT,
    defining_class,
    is_guest_frame,
    is_module,
    library_class,
    namespace,
    of_global,
    of_inspected,
    of_member,
    subject,
)
from .sites import CALL_KINDS, Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, TypeGuard

    from .naming import Subject

# Maps the names of syntax nodes, and of the functions in `operator`, to the names of special methods.
OPERATORS = {
    "Mult": "mul", "Div": "truediv", "MatMult": "matmul", "BitOr": "or", "BitXor": "xor", "BitAnd": "and",
    "USub": "neg", "UAdd": "pos", "Not": "bool", "NotEq": "eq", "LtE": "le", "GtE": "ge", "IsNot": "is",
    "In": "contains", "NotIn": "contains", "Subscript": "getitem", "ne": "eq", "not": "bool", "truth": "bool",
}  # fmt: skip
TEXT_METHODS = {"format": "__format__", "str": "__str__", "print": "__str__", "repr": "__repr__", "ascii": "__repr__"}
# Built-in functions that leave the work to a method of their first argument.
DELEGATES = {"abs", "bool", "complex", "dir", "divmod", "float", "hash", "int", "len", "pow", "reversed", "round"}
# These functions pass on what an iterator yields, or what a function among their arguments returns.
CONSUMERS = {
    "all", "any", "dict", "enumerate", "filter", "frozenset", "iter", "join", "list", "map", "max", "min", "next",
    "reduce", "set", "sort", "sorted", "starmap", "sum", "tuple", "zip",
}  # fmt: skip
# These only run or inspect their argument. They are never a subject, since that would group unrelated changes.
TRANSPARENT_BUILTINS = {
    "ascii",
    "callable",
    "eval",
    "exec",
    "getattr",
    "hasattr",
    "isinstance",
    "issubclass",
    "print",
    "repr",
}
# The attribute that each of these functions reads from the module, class or function that it is given.
INSPECTORS = {
    ("builtins", "dir"): "__dir__", ("builtins", "vars"): "__dict__", ("inspect", "getdoc"): "__doc__",
    ("inspect", "getfullargspec"): "__signature__", ("inspect", "getmembers"): "__dir__",
    ("inspect", "signature"): "__signature__",
}  # fmt: skip
SCALARS = (complex, float, int, bool, bytes, str, type(None))
COLLECTIONS = (list, tuple, dict, set, frozenset)
MAPPINGS = (dict, MappingProxy)
MAX_LEAVES = 30


def is_collection(value: object) -> TypeGuard[Iterable[object]]:
    return type(value) in COLLECTIONS


def is_mapping(value: object) -> TypeGuard[Iterable[object]]:
    return type(value) in MAPPINGS


def leaves(values: Iterable[object], depth: int = 0) -> list[object]:
    """The first few values in nested built-in collections."""
    found: list[object] = []
    for value, _ in zip(values, range(MAX_LEAVES)):
        if is_collection(value) and depth < 3:
            found += leaves(value.values() if type(value) is dict else value, depth + 1)
        else:
            found.append(value)
    return found


def is_special(name: object) -> TypeGuard[str]:
    return type(name) is str and len(name) > 4 and name[:2] == "__" == name[-2:]


class SubjectResolver:
    def __init__(self, user_code: UserCode) -> None:
        self.user_code = user_code
        self.members: dict[tuple[str, type, str], Subject | None] = {}
        # For the id of an object that cannot be described, the call that created it and the last call that wrote to it.
        self.creators: dict[int, tuple[type, Subject | None]] = {}
        self.writers: dict[int, Subject] = {}
        # For the site of a loop, the library code that produces its items.
        self.loops: dict[int, Subject | None] = {}

    def of(self, site: Site, operands: Sequence[object]) -> Subject | None:
        try:
            if site.kind in CALL_KINDS:
                first, arguments = operands[0], operands[1:]
                return self.of_method(first, site.name, arguments) if site.is_method else self.of_call(first, arguments)
            if site.kind == "attribute":
                return self.of_attribute(operands[0], site.name)
            if site.kind == "field":
                return self.of_call({"format": format, "str": str}.get(site.name, repr), operands)
            if site.kind in ("operator", "update"):
                return self.of_operator(site.name, operands[::-1] if site.name in ("In", "NotIn") else operands)
        except Exception:  # An operand is missing, or a library's object raised when it was inspected.
            pass
        return None

    def of_result(self, site: Site, operands: Sequence[object], result: object) -> Subject | None:
        """Names a call that returned. Its result may show that other code did the work."""
        if (
            type(result) is float and operands and operands[0] is sum
        ):  # Its rounding matters, whatever made the numbers.
            return subject("call", "builtins", "sum")
        found = self.of(site, operands)
        _, module, name, _ = found or ("", "", "", False)
        if (module, name) == ("importlib.util", "find_spec") and len(operands) > 1 and type(operands[1]) is str:
            return ("absent", operands[1], "", False) if result is None else None
        if module == "concurrent.futures" and name.endswith((".submit", ".map")):
            try:
                return self.of_call(operands[1], leaves(operands[2:])[:1] if name.endswith("map") else operands[2:])
            except Exception:
                return None
        return found

    def member(self, form: str, cls: type, name: str) -> Subject | None:
        if self.user_code.defines(cls):  # Caching it would keep the class alive.
            return of_member(form, cls, name, self.user_code)
        if (form, cls, name) not in self.members:
            self.members[form, cls, name] = of_member(form, cls, name, self.user_code)
        return self.members[form, cls, name]

    def of_attribute(self, owner: Any, name: str, form: str = "value") -> Subject | None:
        if is_module(owner):
            module, value = namespace(owner)["__name__"], namespace(owner).get(name, ABSENT)
            if module in self.user_code.modules:
                return None
            is_absent = value is ABSENT and "__getattr__" not in namespace(owner)
            return of_global("absent" if is_absent else form, module, name, value)
        if form == "value" and self.signature_source(owner):
            return self.signature_source(owner)
        is_class = issubclass(type(owner), type)
        if is_special(name) and form == "value":
            is_code = is_class or type(owner) in FUNCTION_TYPES
            if self.user_code.defines(owner if is_code else type(owner)):
                return ("entry", "", name, True)
            if is_code:
                return of_global(form, owner.__module__, f"{owner.__qualname__}.{name}")
        cls = (
            owner
            if is_class and (defining_class(owner, name) or not defining_class(type(owner), name))
            else type(owner)
        )
        if defining_class(cls, name) is None:
            if name in namespace(owner) or defining_class(cls, "__getattr__"):
                form = "held" if form == "value" else form
                return self.creator(owner) or (None if self.user_code.defines(cls) else self.member(form, cls, name))
            form = "absent"
        return self.member(form, cls, name)

    def of_method(self, owner: object, name: str, arguments: Sequence[object]) -> Subject | None:
        cls = type(owner)
        if name in namespace(owner) and (is_module(owner) or not issubclass(cls, type)):
            return self.of_call(namespace(owner)[name], arguments)
        base = defining_class(owner if has_type(owner, type) else cls, name)
        held = namespace(base)[name] if base and self.user_code.defines(base) else None
        if type(held) in (staticmethod, type(len)):
            return self.of_call(getattr(held, "__func__", held), arguments)
        if type(held).__name__ == "partial":
            return self.of_call(held, arguments) or self.member("call", type(held), "__get__")
        if name in TEXT_METHODS.values() and not issubclass(cls, type):
            return self.of_text([owner], name, any(arguments))
        if type(owner) is str and name in ("format", "format_map"):
            fields = (part.split("}")[0].split(":")[0] for part in owner.split("{")[1:])
            if any("." in field for field in fields):  # `{0.suffix}` formats something that is never seen.
                return None
            return self.of_text(leaves(arguments), "__repr__" if "!r" in owner else "__format__", ":" in owner)
        if cls in MAPPINGS and arguments and is_special(arguments[0]):
            return ("entry", "", arguments[0], True)
        if cls is MappingProxy:
            return self.of_iteration(owner)
        if cls.__name__ == "Future" and name in ("result", "exception"):
            return self.creator(owner)
        if cls.__module__ in ("_io", "io"):
            return self.writers.get(id(owner))
        of_consumer = (
            self.of_consumer(name, arguments, [owner]) if name in CONSUMERS and cls.__module__ == "builtins" else None
        )
        return of_consumer or self.of_attribute(owner, name, "call")

    def of_call(self, callee: Any, arguments: Sequence[object]) -> Subject | None:
        cls = type(callee)
        if issubclass(cls, type) and self.user_code.defines(callee):
            base = library_class(callee, self.user_code)
            return of_global("call", base.__module__, base.__name__, base) if base else None
        if self.user_code.defines(cls) or self.user_code.defines(callee):
            return None
        if cls.__name__ == "partial":
            return self.of_call(callee.func, [*callee.args, *arguments])
        if cls.__name__ in ("attrgetter", "methodcaller"):
            name, *given = callee.__reduce__()[1]
            is_call = cls.__name__ == "methodcaller"
            return self.of_method(arguments[0], name, given) if is_call else self.of_attribute(arguments[0], name)
        name, owner = getattr(callee, "__name__", None), getattr(callee, "__self__", None)
        if name is None:
            return self.member("call", cls, "__call__")
        if not issubclass(cls, type):
            if owner is not None and not is_module(owner):
                return (
                    self.of_method(owner, name, arguments)
                    if name not in namespace(owner)
                    else self.of_attribute(owner, name, "call")
                )
            if "." in callee.__qualname__ and arguments and defining_class(type(arguments[0]), name):
                return self.of_method(arguments[0], name, arguments[1:])
        module = callee.__module__ or namespace(owner)["__name__"]
        if module in ("_operator", "operator") and not issubclass(cls, type):
            return self.of_operator(name.rstrip("_"), arguments)
        found = None
        if arguments and (module, name) in INSPECTORS:
            found = of_inspected(arguments[0], INSPECTORS[module, name], self.user_code)
        if arguments and module == "builtins" and not found:
            if type(arguments[0]) is MappingProxy and (name in CONSUMERS or name == "len"):
                return self.of_iteration(arguments[0])
            found = self.of_builtin(name, arguments)
            if name in TRANSPARENT_BUILTINS:
                return found
        if not found and name in CONSUMERS and module in ("builtins", "_functools", "itertools"):
            found = self.of_consumer(name, arguments, arguments)
        return found or of_global("call", module, name if "<" in callee.__qualname__ else callee.__qualname__, callee)

    def of_builtin(self, name: str, arguments: Sequence[object]) -> Subject | None:
        first = arguments[0]
        if name in TEXT_METHODS and not (name == "str" and len(arguments) > 1):
            has_spec = name == "format" and any(arguments[1:])
            return self.of_text(arguments if name == "print" else [first], TEXT_METHODS[name], has_spec)
        if name in ("getattr", "hasattr"):
            return self.of_attribute(first, arguments[1]) if has_type(arguments[1], str) else None
        if name in ("isinstance", "issubclass"):
            method, wanted = "__instancecheck__" if name == "isinstance" else "__subclasscheck__", arguments[1]
            # The usual metaclasses only look the answer up, so it is the class that has changed.
            if type(wanted) is tuple or getattr(defining_class(type(wanted), method), "__name__", "") in (
                "type",
                "ABCMeta",
            ):
                return of_inspected(wanted, method, self.user_code)
            return self.member("call", type(wanted), method)
        if name == "len" and type(first) is dict:
            return self.of_iteration(first)
        if name in DELEGATES and defining_class(type(first), f"__{name}__"):
            return self.of_operator(name, arguments[: 2 if name in ("divmod", "pow") else 1])
        return None

    def of_text(self, values: Sequence[object], method: str, has_spec: bool) -> Subject | None:
        """Names the method that turns the least ordinary of `values` into text."""
        inner = [(leaf, "__repr__") for one in values if type(one) in COLLECTIONS for leaf in leaves([one])]
        candidates = inner + [(one, method) for one in values if type(one) not in COLLECTIONS]
        unusual = [pair for pair in candidates if type(pair[0]) not in SCALARS]
        ordinary = sorted(
            (pair for pair in candidates if type(pair[0]) in SCALARS), key=lambda it: SCALARS.index(type(it[0]))
        )
        found = set()
        for value, name in unusual or ordinary[:1]:
            # Without a method of its own, a type formats as its str(), and that is its repr().
            if name == "__format__" and not has_spec and defining_class(type(value), name) is object:
                name = "__str__"
            if name == "__str__" and defining_class(type(value), name) is object:
                name = "__repr__"
            found.add(self.signature_source(value) or self.member("call", type(value), name))
        found.discard(None)
        return found.pop() if len(found) == 1 else None

    def of_operator(self, operator: str, operands: Sequence[object]) -> Subject | None:
        name = OPERATORS.get(operator, operator.lower())
        classes = [type(one) for one in operands]
        if name in ("is", "eq") and classes == [type, type]:  # Either class may be the one that changed.
            return None
        if name == "bool" and classes == [MappingProxy]:
            return self.of_iteration(operands[0])
        if name == "is":
            return subject(
                "call", "builtins", f"{(library_class(classes[0], self.user_code) or object).__name__}.__is__"
            )
        if name == "mod" and type(operands[0]) is str:
            values = list(operands[1]) if type(operands[1]) is tuple else operands[1:]
            return self.of_text(values, "__repr__" if "%r" in operands[0] else "__str__", False)
        if name in ("getitem", "contains"):
            if classes[0] in MAPPINGS and is_special(operands[-1]):
                return ("entry", "", operands[-1], True)
            if name == "getitem" and has_type(operands[0], type) and not defining_class(classes[0], "__getitem__"):
                return self.member("call", operands[0], "__class_getitem__")
            return (classes[0] not in COLLECTIONS and self.creator(operands[0])) or self.member(
                "call", classes[0], f"__{name}__"
            )
        unusual = [cls for cls in classes if cls not in SCALARS]
        deciding = unusual[0] if unusual else min(classes, key=SCALARS.index)
        return self.member("call", deciding, f"__{name}__")

    def of_consumer(self, consumer: str, functions: Sequence[object], iterables: Sequence[object]) -> Subject | None:
        """Names what really computes the result of `map(f, items)` or `list(iterator)`."""
        items = leaves([one for one in iterables if type(one) in COLLECTIONS])[:1]
        if not items and any(type(one) in COLLECTIONS for one in iterables):
            return None
        for one in functions:
            if type(one) in (set, frozenset) and consumer in ("max", "min", "sorted", "sum"):
                continue
            is_callable = (
                type(one) in FUNCTION_TYPES
                or one is str
                or type(one).__name__ in ("partial", "attrgetter", "methodcaller")
            )
            found = self.of_call(one, items) if is_callable else self.of_iteration(one)
            if found:
                return found
        return None

    def of_iteration(self, iterable: object) -> Subject | None:
        cls = type(iterable)
        if is_mapping(iterable) and "__module__" in iterable:
            return ("entry", "", "__dict__", True)
        if cls is set or cls is frozenset:
            return self.member("call", cls, "__iter__")
        if defining_class(cls, "__next__") or cls.__module__ == "builtins":
            return self.creator(iterable)
        return self.member("call", cls, "__iter__") if defining_class(cls, "__iter__") else None

    def of_imported(self, statement: _ast.ImportFrom, name: str) -> Subject | None:
        module = sys.modules.get(statement.module) if statement.module and not statement.level else None
        real = [alias.name for alias in statement.names if (alias.asname or alias.name) == name]
        return self.of_attribute(module, real[0]) if module and real else None

    def of_special_argument(self, function: str, place: int) -> Subject | None:
        """Names an argument that the interpreter gives to a special method."""
        return ("handed", "", f"argument {place + 1} of {function}", True) if is_special(function) else None

    def of_exception(self, error: BaseException) -> Subject | None:
        """Names the library in which a statement failed, such as that of a class's decorator."""
        entered, traceback = None, error.__traceback__
        while traceback:
            module = traceback.tb_frame.f_globals.get("__name__", "")
            if module in self.user_code.modules or is_guest_frame(traceback.tb_frame):
                entered = None
            elif entered is None and "importlib" not in module:
                entered = of_global("inside", module, "")
            traceback = traceback.tb_next
        return entered

    def record_creator(self, value: object, creator: Subject | None) -> None:
        # A view or an `enumerate` adds nothing to what it is given.
        is_plain = creator is not None and creator[1] == "builtins" and ".__" not in creator[2]
        self.creators[id(value)] = (type(value), None if is_plain else creator)
        self.writers.pop(id(value), None)

    def record_writer(self, identity: int, writer: Subject | None) -> None:
        if writer and writer[1] != "builtins":
            self.writers[identity] = writer

    def creator(self, value: object) -> Subject | None:
        cls, creator = self.creators.get(id(value), (None, None))
        return creator if cls is type(value) else None

    def signature_source(self, value: object) -> Subject | None:
        """If `value` is the signature of a library's function, names that function."""
        creator = self.creator(value)
        return creator if creator and creator[2].endswith("__signature__") else None
