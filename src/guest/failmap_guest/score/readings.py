"""Notes the values that a fixture compares with the sample's results. `marks.rs` writes the calls into the script.

Each reading is a line: the mark's number, the index of the next check, how many calls `solve` has had, and a digest.
The digest of a truth value is its name.
"""

from .kinds import MAPPING, key_of, pairs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .objects import Objects

# In place of a mark's number, for what `solve` returned or raised.
RESULT = -1
# In place of a digest, for a result that has yet to show what it holds.
UNKNOWN = "?"
MAX_DEPTH = 40
# A loop may read one large value many times over. After this many, until the next call of `solve`, it is only counted.
MAX_REPEATS = 20
SCALARS = "builtins.NoneType", "builtins.bool", "builtins.bytes", "builtins.float", "builtins.int", "builtins.str"
CODE = "builtins.builtin_function_or_method", "builtins.function", "builtins.method", "builtins.module"


class Readings:
    def __init__(self, objects: "Objects") -> None:
        self.objects = objects
        self.lines: list[str] = []
        self.calls = 0
        self.repeats: dict[int, int] = {}
        # By mark, with the index of the check that they are for.
        self.early: dict[int, tuple[int, object, bool]] = {}

    def next_check(self) -> int:
        observations = self.objects.namespace.get("observations")
        return len(observations) if type(observations) is list else -1

    def add(self, mark: int, digest: object) -> None:
        self.lines.append(f"{mark} {self.next_check()} {self.calls} {digest}")

    def read(self, mark: int, value: object, is_early: bool = False, is_unordered: bool = False) -> object:
        """A value that is read early, as `rows` in `rows == solve(rows)`, is read again after the sample has run."""
        if is_early:
            self.early[mark] = self.next_check(), value, is_unordered
        self.repeats[mark] = self.repeats.get(mark, 0) + 1
        if self.repeats[mark] > MAX_REPEATS and key_of(type(value)) not in SCALARS:
            self.add(mark, 0)
        elif is_unordered and type(value) is list:
            self.add(mark, hash(tuple(sorted(map(Digest(self.objects, True).of, value)))))
        else:
            self.add(mark, value if type(value) is bool else Digest(self.objects, True).of(value))
        return value

    def read_again(self) -> None:
        self.early = {mark: early for mark, early in self.early.items() if early[0] == self.next_check()}
        for mark, (_, value, is_unordered) in [*self.early.items()]:
            self.read(mark, value, is_unordered=is_unordered)

    def read_result(self, value: object) -> None:
        self.calls, self.repeats = self.calls + 1, {}
        digest = Digest(self.objects, False)
        code = digest.of(value)
        self.add(RESULT, code if digest.is_whole else UNKNOWN)


class Digest:
    """A number that is the same in every run for values that hold the same. It runs no code of the fixture."""

    def __init__(self, objects: "Objects", asks_sample: bool) -> None:
        self.objects, self.asks_sample = objects, asks_sample
        self.is_whole = True
        # By `id`, with the value, to keep that in use.
        self.seen: dict[int, tuple[object, int]] = {}

    def of(self, value: "Any", depth: int = 0) -> int:
        cls = type(value)
        if key_of(cls) in SCALARS:
            return hash(f"{value:x}" if cls is int else repr(value))
        if key_of(cls) in CODE or issubclass(cls, type) or depth > MAX_DEPTH:
            return 0
        if id(value) not in self.seen:
            self.seen[id(value)] = value, 0
            self.seen[id(value)] = value, hash(f"{cls.__name__}{self.contents(value, depth + 1)}")
        return self.seen[id(value)][1]

    def contents(self, value: object, depth: int) -> object:
        shape = self.objects.shape_of(type(value))
        fixed = [self.of(item, depth) for item in shape.kind.arguments(shape.base, value)]
        items = [self.of(item, depth) for item in (shape.kind.items(shape.base, value) if shape.kind.items else ())]
        state = shape.state(value)
        if shape.is_opaque and id(type(value)) in self.objects.roots:
            self.is_whole = False
            answer = self.objects.ask("state", value) if self.asks_sample else None
            state = answer if type(answer) is dict else {}
        attributes = sorted((self.of(name, depth), self.of(item, depth)) for name, item in state.items())
        if shape.kind.items is MAPPING.items and shape.base.__name__ != "OrderedDict":
            return sorted(pairs(items)), attributes
        is_set = shape.base is set or shape.base is frozenset
        return sorted(fixed + items) if is_set else fixed + items, attributes
