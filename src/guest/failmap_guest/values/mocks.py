"""What the project passes to mocks, which is how many tests catch its outgoing data."""

from __future__ import annotations

from sys import _getframe

from ..trace.contents import package_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from ..trace.contents import Layout


def is_chosen_by_python(name: str) -> bool:
    """Which special methods Python calls, and how often, depends on its version."""
    return name.endswith("__") and not name.endswith(("__setitem__", "__delitem__"))


def calls_on_mock(value: object, layout: Layout, max_calls: int) -> list[object] | None:
    """Returns None if it is no mock."""
    calls: Any = layout.state(value).get("_mock_mock_calls")
    if package_of(type(calls)) not in ("unittest.mock", "mock.mock"):
        return None
    kept = []
    for call in list.__iter__(calls):
        if not is_chosen_by_python(tuple.__getitem__(call, 0)):
            kept.append(call)
            if len(kept) == max_calls:
                break
    return kept


def hear_mocks(module: Any, listener: Callable[[FrameType, str, object, object], None]) -> bool:
    """Tells `listener` the caller, the name and the arguments of each call. Fails while `module` is half imported."""
    mixin = vars(module).get("CallableMixin")
    if mixin is None:
        return False
    original = mixin._increment_mock_call

    def increment_mock_call(mock: object, /, *values: object, **keywords: object) -> object:
        result = original(mock, *values, **keywords)
        try:
            state, frame = object.__getattribute__(mock, "__dict__"), _getframe(2)
            name = state.get("_mock_name") or state.get("_mock_new_name") or "mock"
            # An autospec adds a function that is made from text.
            while frame.f_back and frame.f_code.co_filename == "<string>":
                frame = frame.f_back
            if not is_chosen_by_python(name):
                listener(frame, name, values, keywords)
        except Exception:
            return result  # There may be no stack left.
        return result

    mixin._increment_mock_call = increment_mock_call
    return True
