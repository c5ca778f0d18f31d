"""The calls of one test, and the message that tells failmap of them. calls.rs reads it."""

from __future__ import annotations

from binascii import crc32

from .text import CUT, HIDDEN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .effects import Traces
    from .functions import Function

# The kinds of call, each with a budget of its own: one that the test makes, one inside that, one that a module makes
# while a test imports it, and one that the test makes once the first budget is spent.
OUTER, INNER, IMPORT, REST = range(4)
# In characters. A first run sends only short texts, and only so many. A rerun sends all.
MAX_SHORT_TEXT, MAX_TEXT_IN_ALL, MAX_TEXT = 1000, 32 << 20, 8 << 20


def digest(text: str) -> int:
    return len(text) << 32 | crc32(text.encode("utf-8", "surrogatepass"))


class Call:
    # Most calls keep these.
    arguments, max_parts, error_place = "", 0, -1
    ending: str | None = None
    is_skimmed = is_from_import = is_in_thread = has_hidden_arguments = has_unseen_state = has_sinks = False
    has_built_in_argument = False
    # Whether it was given a column of times, whose unit a library chose.
    has_times = False
    # Whether a part of its outcome is neither described nor digested.
    is_cut = False
    # A weak reference to the generator expression that it returned, while that is followed.
    generator: object = None
    traces: Traces | None = None

    def __init__(self, function: Function, caller: Call | None, kind: int) -> None:
        # The first is the code that runs, which may come to be a generator expression of the second.
        self.function = self.called = function
        self.caller, self.kind = caller, kind
        # The name, the object and the text of each argument that can change.
        self.mutable: list[tuple[str, object, str]] = []
        self.yielded: list[str] = []
        # What it did to its arguments and to all else.
        self.effects: list[str] = []
        self.checksums: list[int] = []
        # For the hooks of Python 3.11 and older: the exceptions that were raised in it. `error_place` is the last's.
        self.errors: list[BaseException] = []

    def reads(self) -> str:
        """What it asks about the Python that runs it."""
        function = self.called
        if function.inspects and self.has_built_in_argument:
            return "interpreter"
        is_probe = function.probes and self.is_from_import and function.reads == "nothing"
        return "version" if is_probe else function.reads

    def outcome(self) -> str:
        if self.ending and not (self.effects or self.function.yields or self.checksums):
            return self.ending
        yielded = self.yielded if self.ending or self.yielded[-1:] == [CUT] else [*self.yielded, CUT]
        parts = [f"yields: [{', '.join(yielded)}]"] if self.function.yields else []
        parts += [self.ending, *self.effects] if self.ending else self.effects
        if self.checksums:
            parts.append(f"as a whole: <checksum {crc32(repr(self.checksums).encode()):08x}>")
        return ", ".join(parts if self.ending else [*parts, CUT])


class Record:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        # Of what was skimmed, and how many calls that was.
        self.digests: list[int] = []
        self.skimmed = 0
        # The names of the variables of modules and classes that were changed.
        self.shared: set[str] = set()
        self.is_partial = self.has_threads = False

    def add_earlier(self, other: Record) -> None:
        self.calls[:0] = other.calls
        self.digests[:0] = other.digests
        self.skimmed += other.skimmed
        self.is_partial |= other.is_partial
        self.has_threads |= other.has_threads


class Messages:
    """`in_full` says whether every text is sent."""

    def __init__(self, in_full: bool) -> None:
        self.in_full, self.text_left = in_full, MAX_TEXT_IN_ALL

    def of(self, record: Record) -> dict[str, object]:
        functions: dict[tuple[Function, str], int] = {}
        places: dict[Call | None, int] = {}
        texts, rows = {}, []
        for place, call in enumerate(record.calls[:]):
            places[call], outcome = place, call.outcome()
            # Which test an import falls to depends on the others, so its calls must not pass for the test's own.
            given, gave = digest(call.arguments) ^ call.is_from_import, digest(outcome)
            if self.in_full:
                texts[given] = call.arguments[: MAX_SHORT_TEXT if call.caller else MAX_TEXT]
            limit = MAX_TEXT if self.in_full else min(MAX_SHORT_TEXT, self.text_left)
            if len(outcome) <= limit and gave not in texts:
                texts[gave] = outcome
                self.text_left -= len(outcome)
            function = functions.setdefault((call.called, call.reads()), len(functions))
            gives_nothing = outcome in ("returns: None", f"returns: {HIDDEN}", CUT)
            is_opaque = call.has_unseen_state or not (call.ending or call.yielded)
            flags = call.has_hidden_arguments, gives_nothing, call.is_cut, is_opaque
            rows.append([function, places.get(call.caller), given, gave, *flags])
        return {
            "definitions": [
                [[one.file, one.code.co_firstlineno, one.name], one.is_private, reads] for one, reads in functions
            ],
            "calls": rows,
            "texts": sorted(texts.items()),
            "digests": record.digests,
            "skimmed": record.skimmed,
            "shared": sorted(record.shared),
            "is_partial": record.is_partial,
            "has_threads": record.has_threads,
        }
