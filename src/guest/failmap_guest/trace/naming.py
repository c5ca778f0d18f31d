"""Finds the public name of a library's function, class or member, whatever alias a script uses for it.

Nothing here may run the traced code, so attributes are looked up in dictionaries.
"""

from __future__ import annotations

import sys

from .describe import FUNCTION_TYPES, Module, UserCode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import FrameType, ModuleType
    from typing import Any, TypeGuard

    # A form (see `Form` in subject.rs), a module, a name in it, and whether the module is a standard one.
    Subject = tuple[str, str, str, bool]
    # A file of an installed package, a line in it, and whether the user's code called the function there itself.
    LibraryPlace = tuple[str, int, bool]

PUBLIC_MODULES = {
    "_collections_abc": "collections.abc", "_pydatetime": "datetime", "_pydecimal": "decimal", "_sre": "re",
    "_elementtree": "xml.etree.ElementTree", "_hashlib": "hashlib", "genericpath": "os.path", "posix": "os",
    "posixpath": "os.path",
}  # fmt: skip
STANDARD_FOLDER = (getattr(sys.modules.get("os"), "__file__", None) or "").rpartition("/")[0]
ABSENT = object()
# These raise on behalf of a test.
TEST_TOOLS = {"_pytest", "pytest", "pluggy", "mock", "pytest_mock", "hypothesis"}
GUEST_PREFIX = __name__.partition(".")[0] + "."


def public_module(module: str, name: str = "", value: object = ABSENT) -> str:
    """The shortest name under which users import what `module` defines."""
    first, *others = PUBLIC_MODULES.get(module, module).split(".")
    parts = [first[1:] if first[:1] == "_" and first[1:] in sys.modules else first]
    for part in others:
        if part[:1] == "_" or namespace(sys.modules.get(".".join(parts))).get(name, None) is value:
            break
        parts.append(part)
    return ".".join(parts)


def namespace(owner: object) -> Mapping[str, Any]:
    """Returns the object's `__dict__`, or an empty one."""
    base = type if issubclass(type(owner), type) else object
    try:
        names: Mapping[str, Any] = base.__getattribute__(owner, "__dict__")
    except AttributeError:
        return {}
    return names


def subject(form: str, module: str, name: str) -> Subject:
    file = namespace(sys.modules.get(module)).get("__file__") or STANDARD_FOLDER
    return (form, module, name, file.startswith(STANDARD_FOLDER) and "-packages" not in file)


def of_global(form: str, module: str, name: str, value: object = ABSENT) -> Subject:
    return subject(form, public_module(module, name, value), name)


def of_inspected(value: Any, special: str, user_code: UserCode) -> Subject | None:
    """Names what is read from a library's module, class or function, such as `ast.dump.__signature__`."""
    form = "value" if special in ("__dict__", "__doc__") else "call"
    if is_module(value):
        module = namespace(value)["__name__"]
        return None if module in user_code.modules else of_global(form, module, special)
    is_code = issubclass(type(value), type) or type(value) in FUNCTION_TYPES
    if not is_code or user_code.defines(value):
        return None
    module = public_module(getattr(value, "__module__", None) or "builtins", value.__name__, value)
    return subject(form, module, f"{value.__qualname__}.{special}")


def defining_class(cls: type, name: str) -> type | None:
    """The class whose dictionary an attribute of `cls` comes from."""
    return next((base for base in cls.__mro__ if name in namespace(base)), None)


def library_class(cls: type, user_code: UserCode) -> type | None:
    """The class that decides how `cls` behaves: for `class State(str, Enum)`, that is `Enum`."""
    bases = [base for base in cls.__mro__[:-1] if not user_code.defines(base)]
    return next((base for base in bases if base.__module__ != "builtins"), bases[0] if bases else None)


def of_member(form: str, cls: type, name: str, user_code: UserCode) -> Subject | None:
    """Names a method or an attribute by the most general public class that has it."""
    base = defining_class(cls, name)
    if base is not None and user_code.defines(base):
        member = namespace(base)[name]
        # Decorators and metaclasses put methods of their own in a script's class.
        code = getattr(member, "__code__", None) if type(member) is type(subject) else None
        if (
            code
            and "__dataclass_fields__" in namespace(base)
            and code.co_filename.endswith((">", "reprlib.py", "dataclasses.py"))
        ):
            return subject(form, "dataclasses", "dataclass." + name)
        if not callable(member) or user_code.defines(member):
            return None
        base = None
    if base is None or base.__module__ == "builtins":
        # A library's class is named even for a member that it inherits from a built-in, since it may later override it.
        nearest = library_class(cls, user_code)
        base = nearest if nearest and (base in (None, object) or nearest.__module__ != "builtins") else base
    if base is None:
        return None
    subclasses = cls.__mro__[cls.__mro__.index(base) :: -1]
    public = (one for one in subclasses if not user_code.defines(one) and is_exported(one))
    base = next(public, base)
    return subject(form, public_module(base.__module__, base.__name__, base), f"{base.__name__}.{name}")


def is_exported(cls: type) -> bool:
    module = sys.modules.get(public_module(cls.__module__, cls.__name__, cls))
    is_public = cls.__name__[:1] != "_"
    return is_public and (cls.__module__ == "builtins" or namespace(module).get(cls.__name__) is cls)


def is_module(value: object) -> TypeGuard[ModuleType]:
    return issubclass(type(value), Module)


def is_guest_frame(frame: FrameType) -> bool:
    """Whether the frame runs failmap's own code."""
    name = frame.f_globals.get("__name__")
    return type(name) is str and name.startswith(GUEST_PREFIX)


def library_place(error: BaseException, user_code: UserCode) -> LibraryPlace | None:
    """The innermost line of an installed package that the exception passed, unless it came from the user's code."""
    place, follows_user, traceback = None, False, error.__traceback__
    while traceback:
        frame = traceback.tb_frame
        module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        _, is_installed, relative = file.rpartition("-packages/")
        if module in user_code.modules:
            place = None
        elif is_installed and module.partition(".")[0] not in TEST_TOOLS:
            place = (relative, traceback.tb_lineno or 0, follows_user)
        follows_user, traceback = module in user_code.modules, traceback.tb_next
    return place
