"""Finds what a call changed in the project's modules and classes.

The names in a function, and in those that it calls by name, tell where to look. The containers there are copied when
the call starts, without their items, and are compared by identity when it ends. Only what changed is then described.
"""

from __future__ import annotations

from _collections import deque  # type: ignore[import-not-found]
from _operator import is_
from itertools import islice
from types import FunctionType

from ..trace.contents import (
    Contents,
    bases_of,
    identify,
    is_plain_key,
    is_special,
    layout_of,
    name_of,
    namespace_of,
    package_of,
)
from ..trace.describe import Module
from .functions import Uses
from .standard import sink_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ..trace.describe import UserCode
    from .files import Files
    from .functions import Function

    # A name, and the keys and attributes that lead from it to a container. An attribute is a text after a dot.
    Path = tuple[Any, ...]

# How many functions are followed from the one that a test calls.
MAX_FUNCTIONS = 16
# Of a longer container only the growth is seen.
MAX_ITEMS = 200
# For one call, in items. A container counts as several.
MAX_COPIED, CONTAINER_COST = 400, 12
BASES: dict[object, Any] = {Contents.of_list: list, Contents.of_tuple: tuple, Contents.of_deque: deque}
# What the objects of these modules hold is no result.
HARMLESS_MODULES = {"builtins", "logging", "_thread", "threading", "typing", "re", "struct", "_struct", "operator"}
ABSENT = object()


def is_atom(value: object) -> bool:
    cls = type(value)
    return cls is str or cls is int or value is None or cls is bool or cls is float or cls is bytes


def is_same(old: object, new: object) -> bool:
    """Whether equal numbers and texts are one object depends on the version."""
    return old is new or (type(old) is type(new) and is_atom(old) and old == new)


def function_in(value: Any) -> FunctionType | None:
    value = value.__func__ if type(value) is classmethod or type(value) is staticmethod else value
    return value if type(value) is FunctionType else None


class Places:
    """The namespaces that calls of one function may change, each with the names to look at."""

    def __init__(self, function: Function, module: dict[str, Any], owner: type | None, deep: bool, shared: Shared):
        self.module, self.shared = module, shared
        self.by_identity: dict[int, tuple[str, Any, set[str]]] = {}
        self.may_change = self.has_hidden_state = False
        pending, seen = [(function.uses, module, owner)], {identify(function.code)}
        for place, (uses, names, cls) in enumerate(pending):
            self.may_change |= uses.may_change
            for callee, its_class in self.add(uses, names, cls, looks=place == 0 or uses.may_change):
                code = callee.__code__
                if deep and len(pending) < MAX_FUNCTIONS and identify(code) not in seen:
                    seen.add(identify(code))
                    if shared.files[code.co_filename]:
                        pending.append((Uses(code), callee.__globals__, its_class))
        self.spaces = [(prefix, space, sorted(names)) for prefix, space, names in self.by_identity.values() if names]

    def add(self, uses: Uses, module: Any, owner: type | None, looks: bool) -> list[tuple[FunctionType, type | None]]:
        """Returns the functions that are named. Without `looks` it does nothing else."""
        names, modules = sorted(name for name in uses.names if not is_special(name)), self.shared.user_code.modules
        callees: list[tuple[FunctionType, type | None]] = []
        # The holder, its namespace, its class, and whether a name may be assigned in it.
        holders: list[tuple[object, Any, type | None, bool]] = [(module, module, None, uses.stores_globals)]

        def add_class(cls: type, may_assign: bool) -> None:
            own = [base for base in bases_of(cls) if package_of(base) in modules]
            holders.extend((base, namespace_of(base), cls, may_assign) for base in own)

        if owner is not None:
            add_class(owner, uses.stores_attributes)
        for holder, space, cls, may_assign in holders:
            wanted = set()
            for name in names:
                value = space.get(name, ABSENT)
                callee = function_in(value)
                if callee:
                    callees.append((callee, cls))
                elif issubclass(type(value), type) or type(value) is Module:
                    if holder is module and type(value) is not Module:
                        add_class(value, uses.stores_attributes)
                    elif holder is module and vars(value).get("__name__") in modules:
                        holders.append((value, vars(value), None, uses.stores_attributes))
                elif looks and (may_assign or value is None or self.holds_state(value, uses)):
                    wanted.add(name)
            if looks and ("globals" if holder is module else "setattr") in uses.names:
                wanted.add("")
            prefix = f"{name_of(holder)}." if cls else ""
            self.by_identity.setdefault(identify(holder if cls else space), (prefix, space, set()))[2].update(wanted)
        return callees

    def holds_state(self, value: object, uses: Uses) -> bool:
        if value is ABSENT or is_atom(value):
            return False
        if self.shared.contents(value) is not None or sink_of(value) is not None:
            return type(value) is not tuple or not all(map(is_atom, value))
        is_unknown = layout_of(type(value), self.shared.user_code).method is Contents.of_state and not callable(value)
        self.has_hidden_state |= is_unknown and uses.may_change and package_of(type(value)) not in HARMLESS_MODULES
        return False


class Shared:
    def __init__(self, files: Files, user_code: UserCode) -> None:
        self.files, self.user_code = files, user_code
        self.places: dict[tuple[Function, int, bool], Places] = {}

    def snapshot(self, function: Function, module: dict[str, Any], first: object, deep: bool) -> Snapshot | None:
        """`first` is the first argument, which may be `self` or `cls`."""
        owner: Any = first if issubclass(type(first), type) else type(first)
        key = function, identify(owner), deep
        places = self.places.get(key)
        if places is None or places.module is not module:
            places = Places(function, module, owner, deep, self)
            # A test may want a class of its own to be freed.
            if "<locals>" not in namespace_of(type)["__qualname__"].__get__(owner):
                self.places[key] = places
        return Snapshot(places, self) if places.spaces or places.has_hidden_state else None

    def contents(self, value: Any) -> tuple[Any, Any, int] | None:
        """The keys, the items and the length of a container or of an object of the project's. Keys may be None."""
        cls = type(value)
        if cls is dict:
            return value, value.values(), len(value)
        if cls is list:
            return None, value, len(value)
        layout = layout_of(cls, self.user_code)
        method = layout.method
        if method is Contents.of_dict:
            return dict.keys(value), dict.values(value), dict.__len__(value)
        if method in BASES:
            return None, BASES[method].__iter__(value), BASES[method].__len__(value)
        if issubclass(cls, set):
            return set.__iter__(value), set.__iter__(value), set.__len__(value)
        if method is Contents.of_state and (layout.is_own or layout.names is None):
            state, names = layout.state(value), layout.names
            state = {name: item for name, item in state.items() if names is None or name in names}
            return state, state.values(), len(state)
        return None


class Snapshot:
    def __init__(self, places: Places, shared: Shared) -> None:
        self.shared, self.is_whole = shared, not places.has_hidden_state
        self.spaces: list[tuple[str, Any, list[str] | None, dict[str, object]]] = []
        # The path, the container, its length, and its keys and items unless they are too many.
        self.copies: list[tuple[Path, object, int, list[object] | None, list[object] | None]] = []
        # The streams and databases that it met, by name.
        self.sinks: list[tuple[str, object]] = []
        pending: list[tuple[Path, object]] = []
        for prefix, space, names in places.spaces:
            # An empty name stands for all.
            values = {name: space.get(name, ABSENT) for name in names} if names[0] else space.copy()
            self.spaces.append((prefix, space, names if names[0] else None, values))
            for name in names:
                value = values.get(name, ABSENT)
                if value is not ABSENT and not is_atom(value):
                    pending.append(((prefix + name,), value))
        self.cost, is_whole = self.copy(pending)
        self.is_whole &= is_whole or not places.may_change

    def copy(self, pending: list[tuple[Path, object]]) -> tuple[int, bool]:
        cost, seen, is_whole = 0, set(), True
        for path, value in pending:
            if identify(value) in seen:
                continue
            if cost > MAX_COPIED and len(path) > 1:
                return cost, False
            seen.add(identify(value))
            found = self.shared.contents(value)
            if found is None:
                sink = sink_of(value)
                self.sinks += [] if sink is None else [(path[0], sink)]
                cost += 2
                continue
            keys, items, length = found
            cost += CONTAINER_COST
            if length > MAX_ITEMS:
                self.copies.append((path, value, length, None, None))
                is_whole = False
                continue
            keys, items = None if keys is None else list(keys), list(items)
            self.copies.append((path, value, length, keys, items))
            cost += length
            if not issubclass(type(value), set):
                for key, item in zip(range(length) if keys is None else keys, items):
                    cls = type(item)
                    if cls is not str and cls is not int and cls is not FunctionType and not is_atom(item):
                        pending.append(((*path, key), item))
        return cost, is_whole

    def changes(self) -> Iterator[tuple[Path, object, object]]:
        """Each place that changed, with the part that it held and the part that it holds now."""
        for prefix, space, names, values in self.spaces:
            for name in sorted(filter(is_plain_key, {*values, *space})) if names is None else names:
                old, new = values.get(name, ABSENT), space.get(name, ABSENT)
                if old is not new and not is_same(old, new) and not is_special(name) and type(new) is not Module:
                    yield (prefix + name,), None if old is ABSENT else old, None if new is ABSENT else new
        for path, value, length, old_keys, old in self.copies:
            keys, items, new_length = self.shared.contents(value) or (None, (), 0)
            if old is None:
                if new_length > length:
                    added = items if keys is None else zip(keys, items)
                    tail = list(islice(added, length, None))
                    if not issubclass(type(value), set):
                        yield (path, [], tail) if keys is None else (path, {}, gathered(value, tail))
                continue
            keys, items = None if keys is None else list(keys), list(items)
            if new_length == length and all(map(is_, old, items)) and all(map(is_, old_keys or (), keys or ())):
                continue
            if keys is None or old_keys is None:
                kept = next((at for at, pair in enumerate(zip(old, items)) if not is_same(*pair)), None)
                kept = min(length, new_length) if kept is None else kept
                yield path, old[kept:], items[kept:]
            else:
                before, after = list(zip(old_keys, old)), list(zip(keys, items))
                yield path, gathered(value, missing(before, after)), gathered(value, missing(after, before))


def missing(pairs: list[tuple[object, object]], others: list[tuple[object, object]]) -> list[tuple[object, object]]:
    """The keys and items that `others` lacks. Only a plain key is hashed, since another may run the user's code."""

    def name(key: object) -> object:
        return key if is_plain_key(key) else (identify(key),)

    known = {name(key): item for key, item in others}
    return [(key, item) for key, item in pairs if not is_same(known.get(name(key), ABSENT), item)]


def gathered(container: object, pairs: list[tuple[object, object]]) -> object:
    are_plain = all(is_atom(key) for key, _ in pairs)
    if issubclass(type(container), set):
        return (set if are_plain else list)(key for key, _ in pairs)
    return dict(pairs) if are_plain else pairs
