"""The public name of a library's function, class or member, the same whatever a script calls it.

Nothing here may run the traced code, so attributes are looked up in dictionaries.
"""

from __future__ import annotations

import sys

from describe import FUNCTIONS, Module, Own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # A form (see `Form` in subject.rs), a module, a name in it, and whether the module is a standard one.
    Subject = tuple[str, str, str, bool]

PUBLIC_MODULES = {
    "_collections_abc": "collections.abc", "_pydatetime": "datetime", "_pydecimal": "decimal", "_sre": "re",
    "_elementtree": "xml.etree.ElementTree", "_hashlib": "hashlib", "genericpath": "os.path", "posix": "os",
    "posixpath": "os.path",
}  # fmt: skip
STANDARD_FOLDER = (getattr(sys.modules.get("os"), "__file__", None) or "").rpartition("/")[0]
ABSENT = object()


def public_module(module: str, name: str = "", thing: object = ABSENT) -> str:
    """The shortest name under which users import what `module` defines."""
    first, *others = PUBLIC_MODULES.get(module, module).split(".")
    parts = [first[1:] if first[:1] == "_" and first[1:] in sys.modules else first]
    for part in others:
        if part[:1] == "_" or namespace(sys.modules.get(".".join(parts))).get(name, None) is thing:
            break
        parts.append(part)
    return ".".join(parts)


def namespace(holder: Any) -> Any:
    try:
        return (type if issubclass(type(holder), type) else object).__getattribute__(holder, "__dict__")
    except AttributeError:
        return {}


def subject(form: str, module: str, name: str) -> Subject:
    file = namespace(sys.modules.get(module)).get("__file__") or STANDARD_FOLDER
    return (form, module, name, file.startswith(STANDARD_FOLDER) and "-packages" not in file)


def of_global(form: str, module: str, name: str, thing: object = ABSENT) -> Subject:
    return subject(form, public_module(module, name, thing), name)


def of_inspected(thing: Any, special: str, own: Own) -> Subject | None:
    """Names what is read from a library's module, class or function, such as `ast.dump.__signature__`."""
    form = "value" if special in ("__dict__", "__doc__") else "call"
    if is_module(thing):
        module = namespace(thing)["__name__"]
        return None if module in own.modules else of_global(form, module, special)
    is_code = issubclass(type(thing), type) or type(thing) in FUNCTIONS
    if not is_code or own.defines(thing):
        return None
    module = public_module(getattr(thing, "__module__", None) or "builtins", thing.__name__, thing)
    return subject(form, module, f"{thing.__qualname__}.{special}")


def definer(kind: type, name: str) -> type | None:
    """The class whose dictionary an attribute of `kind` comes from."""
    return next((base for base in kind.__mro__ if name in namespace(base)), None)


def library_class(kind: type, own: Own) -> type | None:
    """The class that decides how `kind` behaves: for `class State(str, Enum)`, that is `Enum`."""
    bases = [base for base in kind.__mro__[:-1] if not own.defines(base)]
    return next((base for base in bases if base.__module__ != "builtins"), bases[0] if bases else None)


def of_member(form: str, kind: type, name: str, own: Own) -> Subject | None:
    """Names a method or an attribute by the most general public class that has it."""
    base = definer(kind, name)
    if base is not None and own.defines(base):
        member = namespace(base)[name]
        # Decorators and metaclasses put methods of their own in a script's class.
        code = getattr(member, "__code__", None) if type(member) is type(subject) else None
        if (
            code
            and "__dataclass_fields__" in namespace(base)
            and code.co_filename.endswith((">", "reprlib.py", "dataclasses.py"))
        ):
            return subject(form, "dataclasses", "dataclass." + name)
        if not callable(member) or own.defines(member):
            return None
        base = None
    if base is None or base.__module__ == "builtins":
        # A library's class answers for what it takes from a built-in one, since it may later have its own.
        nearest = library_class(kind, own)
        base = nearest if nearest and (base in (None, object) or nearest.__module__ != "builtins") else base
    if base is None:
        return None
    heirs = kind.__mro__[kind.__mro__.index(base) :: -1]
    public = (one for one in heirs if not own.defines(one) and is_exported(one))
    base = next(public, base)
    return subject(form, public_module(base.__module__, base.__name__, base), f"{base.__name__}.{name}")


def is_exported(kind: type) -> bool:
    module = sys.modules.get(public_module(kind.__module__, kind.__name__, kind))
    is_public = kind.__name__[:1] != "_"
    return is_public and (kind.__module__ == "builtins" or namespace(module).get(kind.__name__) is kind)


def is_module(value: object) -> bool:
    return issubclass(type(value), Module)
