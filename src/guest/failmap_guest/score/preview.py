"""Spells a call of `solve` for a person to read, without running any code of the scripts."""

from .kinds import is_known, key_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

MAX_VALUES, MAX_DEPTH, MAX_TEXT = 100, 12, 200
BRACKETS = {"builtins.list": "[%s]", "builtins.tuple": "(%s)", "builtins.set": "{%s}", "builtins.dict": "{%s}"}
SCALARS = "builtins.bool", "builtins.NoneType", "builtins.complex", "builtins.range", "builtins.set"
LIBRARIES = "decimal", "fractions", "ipaddress", "pathlib", "uuid"


class Preview:
    def __init__(self) -> None:
        self.left = MAX_VALUES

    def call(self, values: "Iterable[object]", keywords: "dict[str, object]") -> str:
        return "solve(" + self.join([*(("", value) for value in values), *named(keywords)], 0) + ")"

    def join(self, items: "Iterable[tuple[str, object]]", depth: int) -> str:
        parts = []
        for lead, value in items:
            self.left -= 1
            if self.left < 0 or depth > MAX_DEPTH:
                parts.append("...")
                break
            parts.append(lead + self.value(value, depth + 1))
        return ", ".join(parts)

    def value(self, value: "Any", depth: int) -> str:
        cls = type(value)
        if cls is int:
            return repr(value) if value.bit_length() < 2000 else "<int>"
        if cls is str or cls is bytes:
            return repr(value[:MAX_TEXT]) + "..." * (len(value) > MAX_TEXT)
        if cls is float or value is None:
            return repr(value)
        key = key_of(cls)
        if key in BRACKETS and (value or cls is not set):
            if cls is dict:
                inside = self.join(((self.value(key, depth + 1) + ": ", item) for key, item in value.items()), depth)
            else:
                inside = self.join([("", item) for item, _ in zip(value, range(MAX_VALUES + 1))], depth)
            return BRACKETS[key] % (inside + "," * (cls is tuple and len(value) == 1))
        is_naive = key.startswith("datetime.") and getattr(value, "tzinfo", None) is None and key != "datetime.tzinfo"
        if is_known(cls) and (key in SCALARS or key.startswith(LIBRARIES) or is_naive):
            return repr(value)
        if key == "builtins.function":
            return value.__name__  # type: ignore[no-any-return]
        if type(cls) is type and "__dataclass_fields__" in vars(cls) and "__slots__" not in vars(cls):
            return f"{cls.__name__}({self.join(named(vars(value)), depth)})"
        return f"<{cls.__name__}>"


def named(values: "dict[str, object]") -> "list[tuple[str, object]]":
    return [(f"{name}=", value) for name, value in values.items()]
