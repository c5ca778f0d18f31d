"""Names the library code that an operation really ran, from the operands that it was given.

`f"{x}"`, `format(x)` and `"{}".format(x)` all run `type(x).__format__`, so all get that name. An
operation that only moves the script's own data about has no subject.
"""

from __future__ import annotations

import sys

from describe import FUNCTIONS, PROXY, Own
from naming import ABSENT, definer, is_module, library_class, namespace, of_global, of_inspected, of_member, subject
from sites import CALLS, Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from naming import Subject

# From the names of syntax nodes, and of functions in `operator`, to those of methods.
OPERATORS = {
    "Mult": "mul", "Div": "truediv", "MatMult": "matmul", "BitOr": "or", "BitXor": "xor", "BitAnd": "and",
    "USub": "neg", "UAdd": "pos", "Not": "bool", "NotEq": "eq", "LtE": "le", "GtE": "ge", "IsNot": "is",
    "In": "contains", "NotIn": "contains", "Subscript": "getitem", "ne": "eq", "not": "bool", "truth": "bool",
}  # fmt: skip
TEXT_METHODS = {"format": "__format__", "str": "__str__", "print": "__str__", "repr": "__repr__", "ascii": "__repr__"}
# Built-in functions that leave the work to a method of their first argument.
DELEGATES = {"abs", "bool", "complex", "dir", "divmod", "float", "hash", "int", "len", "pow", "reversed", "round"}
# They pass on what an iterator yields, or what a function among their arguments returns.
CONSUMERS = {
    "all", "any", "dict", "enumerate", "filter", "frozenset", "iter", "join", "list", "map", "max", "min", "next",
    "reduce", "set", "sort", "sorted", "starmap", "sum", "tuple", "zip",
}  # fmt: skip
# They only run or look at what they are given. If that has no name, theirs would join unrelated changes.
CONDUITS = {"ascii", "callable", "eval", "exec", "getattr", "hasattr", "isinstance", "issubclass", "print", "repr"}
# What each reads from the module, class or function that it is given.
INSPECTORS = {
    ("builtins", "dir"): "__dir__", ("builtins", "vars"): "__dict__", ("inspect", "getdoc"): "__doc__",
    ("inspect", "getfullargspec"): "__signature__", ("inspect", "getmembers"): "__dir__",
    ("inspect", "signature"): "__signature__",
}  # fmt: skip
SCALARS = (complex, float, int, bool, bytes, str, type(None))
COLLECTIONS = (list, tuple, dict, set, frozenset)
MAPPINGS = (dict, PROXY)
MOST_LEAVES = 30


def leaves(values: Any, depth: int = 0) -> list[Any]:
    """The first few values in nested built-in collections."""
    found: list[Any] = []
    for value, _ in zip(values, range(MOST_LEAVES)):
        if type(value) in COLLECTIONS and depth < 3:
            found += leaves(value.values() if type(value) is dict else value, depth + 1)
        else:
            found.append(value)
    return found


def is_special(name: object) -> bool:
    return type(name) is str and len(name) > 4 and name[:2] == "__" == name[-2:]


class Namer:
    def __init__(self, own: Own) -> None:
        self.own = own
        self.members: dict[tuple[str, type, str], Subject | None] = {}
        # By id: the call that made an object which cannot be described, and the last that wrote to one.
        self.makers: dict[int, tuple[type, Subject | None]] = {}
        self.writers: dict[int, Subject] = {}
        # By site: what each loop iterates.
        self.loops: dict[int, Subject | None] = {}

    def of(self, site: Site, operands: list[Any]) -> Subject | None:
        try:
            if site.kind in CALLS:
                first, arguments = operands[0], operands[1:]
                return self.of_method(first, site.name, arguments) if site.is_method else self.of_call(first, arguments)
            if site.kind == "attribute":
                return self.of_attribute(operands[0], site.name)
            if site.kind == "field":
                return self.of_call({"format": format, "str": str}.get(site.name, repr), operands)
            if site.kind in ("operator", "update"):
                return self.of_operator(site.name, operands[::-1] if site.name in ("In", "NotIn") else operands)
        except Exception:  # An operand is missing, or a library's object is too strange to ask.
            pass
        return None

    def of_result(self, site: Site, operands: list[Any], result: object) -> Subject | None:
        """For a call that returned, which may show that other code did the work."""
        if type(result) is float and operands and operands[0] is sum:  # Whatever gave it the numbers.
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

    def member(self, form: str, kind: type, name: str) -> Subject | None:
        if self.own.defines(kind):  # Remembering it would keep it alive.
            return of_member(form, kind, name, self.own)
        if (form, kind, name) not in self.members:
            self.members[form, kind, name] = of_member(form, kind, name, self.own)
        return self.members[form, kind, name]

    def of_attribute(self, holder: Any, name: str, form: str = "value") -> Subject | None:
        if is_module(holder):
            module, thing = namespace(holder)["__name__"], namespace(holder).get(name, ABSENT)
            if module in self.own.modules:
                return None
            is_absent = thing is ABSENT and "__getattr__" not in namespace(holder)
            return of_global("absent" if is_absent else form, module, name, thing)
        if form == "value" and self.signed(holder):
            return self.signed(holder)
        is_class = issubclass(type(holder), type)
        if is_special(name) and form == "value":
            is_code = is_class or type(holder) in FUNCTIONS
            if self.own.defines(holder if is_code else type(holder)):
                return ("entry", "", name, True)
            if is_code:
                return of_global(form, holder.__module__, f"{holder.__qualname__}.{name}")
        kind = holder if is_class and (definer(holder, name) or not definer(type(holder), name)) else type(holder)
        if definer(kind, name) is None:
            if name in namespace(holder) or definer(kind, "__getattr__"):
                return self.maker(holder) or (None if self.own.defines(kind) else self.member(form, kind, name))
            form = "absent"
        return self.member(form, kind, name)

    def of_method(self, holder: Any, name: str, arguments: list[Any]) -> Subject | None:
        kind = type(holder)
        if name in namespace(holder) and (is_module(holder) or not issubclass(kind, type)):
            return self.of_call(namespace(holder)[name], arguments)
        base = definer(holder if issubclass(kind, type) else kind, name)
        held = namespace(base)[name] if base and self.own.defines(base) else None
        if type(held) in (staticmethod, type(len)):
            return self.of_call(getattr(held, "__func__", held), arguments)
        if type(held).__name__ == "partial":
            return self.of_call(held, arguments) or self.member("call", type(held), "__get__")
        if name in TEXT_METHODS.values() and not issubclass(kind, type):
            return self.of_text([holder], name, any(arguments))
        if kind is str and name in ("format", "format_map"):
            fields = (part.split("}")[0].split(":")[0] for part in holder.split("{")[1:])
            if any("." in field for field in fields):  # `{0.suffix}` formats something that is never seen.
                return None
            return self.of_text(leaves(arguments), "__repr__" if "!r" in holder else "__format__", ":" in holder)
        if kind in MAPPINGS and arguments and is_special(arguments[0]):
            return ("entry", "", arguments[0], True)
        if kind is PROXY:
            return self.of_iteration(holder)
        if kind.__name__ == "Future" and name in ("result", "exception"):
            return self.maker(holder)
        if kind.__module__ in ("_io", "io"):
            return self.writers.get(id(holder))
        passed_on = (
            self.passed_on(name, arguments, [holder]) if name in CONSUMERS and kind.__module__ == "builtins" else None
        )
        return passed_on or self.of_attribute(holder, name, "call")

    def of_call(self, callee: Any, arguments: list[Any]) -> Subject | None:
        kind = type(callee)
        if issubclass(kind, type) and self.own.defines(callee):
            base = library_class(callee, self.own)
            return of_global("call", base.__module__, base.__name__, base) if base else None
        if self.own.defines(kind) or self.own.defines(callee):
            return None
        if kind.__name__ == "partial":
            return self.of_call(callee.func, [*callee.args, *arguments])
        if kind.__name__ in ("attrgetter", "methodcaller"):
            name, *given = callee.__reduce__()[1]
            is_call = kind.__name__ == "methodcaller"
            return self.of_method(arguments[0], name, given) if is_call else self.of_attribute(arguments[0], name)
        name, holder = getattr(callee, "__name__", None), getattr(callee, "__self__", None)
        if name is None:
            return self.member("call", kind, "__call__")
        if not issubclass(kind, type):
            if holder is not None and not is_module(holder):
                return (
                    self.of_method(holder, name, arguments)
                    if name not in namespace(holder)
                    else self.of_attribute(holder, name, "call")
                )
            if "." in callee.__qualname__ and arguments and definer(type(arguments[0]), name):
                return self.of_method(arguments[0], name, arguments[1:])
        module = callee.__module__ or namespace(holder)["__name__"]
        if module in ("_operator", "operator") and not issubclass(kind, type):
            return self.of_operator(name.rstrip("_"), arguments)
        found = None
        if arguments and (module, name) in INSPECTORS:
            found = of_inspected(arguments[0], INSPECTORS[module, name], self.own)
        if arguments and module == "builtins" and not found:
            if type(arguments[0]) is PROXY and (name in CONSUMERS or name == "len"):
                return self.of_iteration(arguments[0])
            found = self.of_builtin(name, arguments)
            if name in CONDUITS:
                return found
        if not found and name in CONSUMERS and module in ("builtins", "_functools", "itertools"):
            found = self.passed_on(name, arguments, arguments)
        return found or of_global("call", module, name if "<" in callee.__qualname__ else callee.__qualname__, callee)

    def of_builtin(self, name: str, arguments: list[Any]) -> Subject | None:
        first = arguments[0]
        if name in TEXT_METHODS and not (name == "str" and len(arguments) > 1):
            has_spec = name == "format" and any(arguments[1:])
            return self.of_text(arguments if name == "print" else [first], TEXT_METHODS[name], has_spec)
        if name in ("getattr", "hasattr"):
            return self.of_attribute(first, arguments[1])
        if name in ("isinstance", "issubclass"):
            method, wanted = "__instancecheck__" if name == "isinstance" else "__subclasscheck__", arguments[1]
            # The usual metaclasses only look the answer up, so it is the class that has changed.
            if type(wanted) is tuple or getattr(definer(type(wanted), method), "__name__", "") in ("type", "ABCMeta"):
                return of_inspected(wanted, method, self.own)
            return self.member("call", type(wanted), method)
        if name == "len" and type(first) is dict:
            return self.of_iteration(first)
        if name in DELEGATES and definer(type(first), f"__{name}__"):
            return self.of_operator(name, arguments[: 2 if name in ("divmod", "pow") else 1])
        return None

    def of_text(self, values: list[Any], method: str, has_spec: bool) -> Subject | None:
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
            if name == "__format__" and not has_spec and definer(type(value), name) is object:
                name = "__str__"
            if name == "__str__" and definer(type(value), name) is object:
                name = "__repr__"
            found.add(self.signed(value) or self.member("call", type(value), name))
        found.discard(None)
        return found.pop() if len(found) == 1 else None

    def of_operator(self, operator: str, operands: list[Any]) -> Subject | None:
        name = OPERATORS.get(operator, operator.lower())
        kinds = [type(one) for one in operands]
        if name in ("is", "eq") and kinds == [type, type]:  # Either class may be the one that changed.
            return None
        if name == "bool" and kinds == [PROXY]:
            return self.of_iteration(operands[0])
        if name == "is":
            return subject("call", "builtins", f"{(library_class(kinds[0], self.own) or object).__name__}.__is__")
        if name == "mod" and kinds[0] is str:
            values = list(operands[1]) if kinds[1] is tuple else operands[1:]
            return self.of_text(values, "__repr__" if "%r" in operands[0] else "__str__", False)
        if name in ("getitem", "contains"):
            if kinds[0] in MAPPINGS and is_special(operands[-1]):
                return ("entry", "", operands[-1], True)
            if name == "getitem" and issubclass(kinds[0], type) and not definer(kinds[0], "__getitem__"):
                return self.member("call", operands[0], "__class_getitem__")
            return (kinds[0] not in COLLECTIONS and self.maker(operands[0])) or self.member(
                "call", kinds[0], f"__{name}__"
            )
        unusual = [kind for kind in kinds if kind not in SCALARS]
        deciding = unusual[0] if unusual else min(kinds, key=SCALARS.index)
        return self.member("call", deciding, f"__{name}__")

    def passed_on(self, consumer: str, functions: list[Any], iterables: list[Any]) -> Subject | None:
        """What really computes the result of `map(f, items)` or `list(iterator)`."""
        items = leaves([one for one in iterables if type(one) in COLLECTIONS])[:1]
        if not items and any(type(one) in COLLECTIONS for one in iterables):
            return None
        for one in functions:
            if type(one) in (set, frozenset) and consumer in ("max", "min", "sorted", "sum"):
                continue
            is_callable = (
                type(one) in FUNCTIONS or one is str or type(one).__name__ in ("partial", "attrgetter", "methodcaller")
            )
            found = self.of_call(one, items) if is_callable else self.of_iteration(one)
            if found:
                return found
        return None

    def of_iteration(self, iterable: Any) -> Subject | None:
        kind = type(iterable)
        if kind in MAPPINGS and "__module__" in iterable:
            return ("entry", "", "__dict__", True)
        if kind is set or kind is frozenset:
            return self.member("call", kind, "__iter__")
        if definer(kind, "__next__") or kind.__module__ == "builtins":
            return self.maker(iterable)
        return self.member("call", kind, "__iter__") if definer(kind, "__iter__") else None

    def of_imported(self, statement: Any, name: str) -> Subject | None:
        module = sys.modules.get(statement.module) if not statement.level else None
        real = [alias.name for alias in statement.names if (alias.asname or alias.name) == name]
        return self.of_attribute(module, real[0]) if module and real else None

    def of_handed(self, function: str, place: int) -> Subject | None:
        """An argument that the interpreter gives to a special method."""
        return ("handed", "", f"argument {place + 1} of {function}", True) if is_special(function) else None

    def of_raiser(self, error: BaseException) -> Subject | None:
        """For a statement that fails inside a library, such as a decorated class: the function that it entered."""
        entered, traceback = None, error.__traceback__
        while traceback:
            module = traceback.tb_frame.f_globals.get("__name__", "")
            if module in self.own.modules or traceback.tb_frame.f_globals is globals():
                entered = None
            elif entered is None and "importlib" not in module:
                entered = of_global("inside", module, "")
            traceback = traceback.tb_next
        return entered

    def note_maker(self, value: object, made_by: Subject | None) -> None:
        # A view or an `enumerate` adds nothing to what it is given.
        is_plain = made_by is not None and made_by[1] == "builtins" and ".__" not in made_by[2]
        self.makers[id(value)] = (type(value), None if is_plain else made_by)
        self.writers.pop(id(value), None)

    def note_writer(self, identity: int, writer: Subject | None) -> None:
        if writer and writer[1] != "builtins":
            self.writers[identity] = writer

    def maker(self, value: object) -> Subject | None:
        kind, made_by = self.makers.get(id(value), (None, None))
        return made_by if kind is type(value) else None

    def signed(self, value: object) -> Subject | None:
        """The library's function that `value` is the signature of, if it is one."""
        made_by = self.maker(value)
        return made_by if made_by and made_by[2].endswith("__signature__") else None
