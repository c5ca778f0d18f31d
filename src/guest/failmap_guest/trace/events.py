"""The log of a traced run: events, the stack of those still open, and the budget for them.

An event's key names its place in the run (which call, which iteration of which loop), so the same
event has the same key on another Python.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from binascii import crc32
from time import monotonic

from .describe import UserCode
from .naming import STANDARD_FOLDER, library_place
from .sites import FRAME_KINDS, NO_SITE, Site
from .subjects import SubjectResolver
from .value import TracedValue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .naming import LibraryPlace, Subject

MAX_EVENTS = 90_000
# One loop or call may log this many events, and the rest of it runs unrecorded. The budget halves each time it is hit.
FIRST_BLOCK_BUDGET = 20_000
MIN_BLOCK_BUDGET = 500
MAX_SECONDS = 3.0
EVENTS_PER_CLOCK_CHECK = 32
# A description is cut at the first length, or at the second once the descriptions of a step reach the third.
MAX_TEXT_BYTES = 1500
SHORT_TEXT_BYTES = 40
MAX_TOTAL_TEXT_BYTES = 3_000_000
PYTHON_PATHS = {sys.executable, STANDARD_FOLDER, sys.prefix, sys.base_prefix} - {"", "/", "/usr", "/usr/local"}


class Event:
    """One evaluation of one site. As a context manager it closes a block."""

    __slots__ = (
        "checksum", "children", "event_log", "index", "inputs", "key", "met", "operands", "owners", "parent",
        "partial", "paused", "returns", "role", "site", "sources", "start", "subject", "value",
    )  # fmt: skip

    def __init__(self, event_log: EventLog, parent: Event | None, site: Site, role: str = "value") -> None:
        self.event_log, self.parent, self.site, self.role = event_log, parent, site, role
        self.key = 0
        if site.kind == "module":
            # Which import statement runs a module depends on what failed or ran before it.
            self.key = site.key
        elif parent:
            count = parent.children[site] = parent.children.get(site, 0) + 1
            self.key = ((parent.key * 0x9E3779B97F4A7C15 + site.key) * 0xC2B2AE3D27D4EB4F + count) % (2**61 - 1)
        self.children: dict[Site, int] = {}
        self.inputs: list[Event] = []
        self.operands: list[object] = []
        # The id of each operand that was computed, and the event that gave it.
        self.sources: list[tuple[int, Event]] = []
        # The arrays or frames that its first operand was taken out of.
        self.owners: tuple[object, ...] = ()
        self.returns: list[tuple[int, Event]] = []
        self.paused: list[Event] = []
        self.subject: Subject | None = None
        self.start = len(event_log.log)
        self.index = self.value = -1
        self.checksum = 0
        self.partial = False
        # For each place in its surroundings, the state that it met and the last event that changed it.
        self.met: dict[str, tuple[int, Event | None]] | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, cls: object, error: BaseException | None, traceback: object) -> None:
        if self.parent:
            self.event_log.close(self, error)


class Step:
    """A stretch of the log with a budget of its own: a whole script, a test, or the collection of some tests."""

    def __init__(self, start: int, is_test: bool) -> None:
        self.start, self.is_test = start, is_test
        self.first_gap: int | None = None


class EventLog:
    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.user_code = UserCode()
        self.resolver = SubjectResolver(self.user_code)
        self.log: list[Event] = []
        self.values: dict[tuple[str, int, bool, bool, bool, bool, LibraryPlace | None], int] = {}
        self.text_bytes = 0
        # The scratch folder has a new name in every run, and so has the folder that holds the view of the project.
        self.scratch = self.view = ""
        self.ignored = Event(self, None, NO_SITE)
        self.root = Event(self, None, NO_SITE)
        self.main_thread = get_ident()
        # These threads may be in an exception's __str__, which is not part of the script's run.
        self.describing: set[int] = set()
        self.steps: list[Step] = []
        self.clock = monotonic
        self.begin_step(0, False, MAX_EVENTS, MAX_SECONDS)

    def begin_step(self, key: int, is_test: bool, max_events: int, seconds: float) -> None:
        """The keys of a step's events derive from `key`, and not from what ran before it."""
        logged, root = len(self.log), self.root
        self.steps.append(Step(logged, is_test))
        root.key, root.children, root.inputs, root.returns = key, {}, [], []
        self.stacks = {self.main_thread: [root]}
        # Nothing is logged until this event closes.
        self.muted: Event | None = None
        self.last_raised: list[Event] = []
        self.max_logged = logged + max_events
        self.max_text_bytes = self.text_bytes + MAX_TOTAL_TEXT_BYTES
        self.block_budget = FIRST_BLOCK_BUDGET
        self.next_budget_check, self.next_clock_check = logged + FIRST_BLOCK_BUDGET, logged
        self.deadline = self.clock() + seconds

    def is_recording(self) -> bool:
        return self.muted is None and get_ident() not in self.describing

    def stack(self) -> list[Event]:
        return self.stacks.get(get_ident()) or self.stacks.setdefault(get_ident(), [Event(self, self.root, NO_SITE)])

    def describe(
        self, event: Event, value: object, raised: bool = False, place: LibraryPlace | None = None
    ) -> TracedValue:
        self.describing.add(get_ident())
        try:
            description = TracedValue(value, self.user_code, raised)
        finally:
            self.describing.discard(get_ident())
        whole = description.text.replace(self.scratch, "<scratch>") if self.scratch else description.text
        text = whole.replace(self.view, "").encode("utf-8", "backslashreplace")
        limit = MAX_TEXT_BYTES if self.text_bytes < self.max_text_bytes else SHORT_TEXT_BYTES
        shown = text[:limit].decode("utf-8", "ignore") + "..." * (len(text) > limit)
        names_python = "/" in whole and any(path in whole for path in PYTHON_PATHS)
        event.checksum = crc32(text)
        entry = (shown, event.checksum, description.opaque, description.has_hidden_state, raised, names_python, place)
        if entry not in self.values:
            self.text_bytes += len(shown)
        event.value = self.values.setdefault(entry, len(self.values))
        return description

    def append(self, event: Event) -> None:
        if event.index < 0:
            event.index = len(self.log)
            self.log.append(event)
            event.operands, event.owners = [], ()
        if event is self.muted:
            self.muted = None

    def log_value(self, parent: Event, site: Site, role: str, value: object, inputs: list[Event]) -> Event:
        """Logs a value that does not come from an expression: a parameter, a loop's item, a changed object."""
        event = Event(self, parent, site, role)
        event.inputs = inputs
        self.describe(event, value)
        self.append(event)
        return event

    def pop(self, event: Event, error: BaseException | None = None) -> None:
        """Takes an event off the stack. Any above it were cut short, usually by an exception."""
        stack = self.stack()
        if stack[-1] is not event and event not in stack:
            return
        innermost = stack[-1]
        place = None if error is None else library_place(error, self.user_code)
        while True:
            top = stack.pop()
            if error is not None and not isinstance(error, (SystemExit, GeneratorExit)):
                self.describe(top, error, True, place)
                if top is innermost:
                    top.subject = self.resolver.of(top.site, top.operands) or self.resolver.of_exception(error)
                stack[-1].inputs.append(top)
                self.last_raised = [top]
            if top is event:
                return
            self.append(top)

    def close(self, event: Event, error: BaseException | None) -> None:
        self.pop(event, error)
        if event.parent and error is None and event.site.kind in FRAME_KINDS and not event.returns:
            event.parent.returns.append((id(None), event))
        self.append(event)

    def unwind(self, error: BaseException) -> list[Event]:
        """Closes what an uncaught exception left open, and returns the outermost event that raised, if any did."""
        stack = self.stack()
        if len(stack) > 1:
            self.close(stack[1], error)
        return self.last_raised

    def close_statement(self, site: int, error: BaseException | None) -> None:
        """Closes the innermost event of `site` in the running function, if there is one."""
        if self.describing and get_ident() in self.describing:
            return
        for event in reversed(self.stacks.get(get_ident(), ())):
            if event.site is self.sites[site]:
                return self.close(event, error)
            if event.site.kind in ("function", "coroutine"):
                return

    def enforce_budget(self, stack: list[Event]) -> None:
        logged = len(self.log)
        is_late = False
        if logged >= self.next_clock_check:
            is_late, self.next_clock_check = self.clock() > self.deadline, logged + EVENTS_PER_CLOCK_CHECK
        if logged >= self.max_logged or is_late:
            self.mute(self.root)
        elif logged >= self.next_budget_check:
            over_budget = [event for event in stack[1:] if logged - event.start >= self.block_budget]
            if over_budget:
                self.mute(over_budget[-1])
                self.block_budget = max(self.block_budget // 2, MIN_BLOCK_BUDGET)
            self.next_budget_check = logged + self.block_budget // 4

    def mute(self, until: Event) -> None:
        self.muted = until
        if self.steps[-1].first_gap is None:
            self.steps[-1].first_gap = len(self.log)
        for event in self.stack():
            event.partial, event.start = True, len(self.log)
