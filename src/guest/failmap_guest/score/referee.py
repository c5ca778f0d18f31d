TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class _FailmapReferee:
    """Puts values that a sample printed into a run of the case's own code, so that the case's rule judges them.

    `checks` and `results` map the index of a check, as text, to what replaces the arguments of
    `check` and the result of `solve`.
    """

    def __init__(self, checks: "dict[str, dict[str, object]]", results: "dict[str, dict[str, object]]") -> None:
        self.checks = checks
        self.results = results
        self.index = 0
        self.calls = 0

    def count(self, actual: "object") -> "object":
        self.index += 1
        self.calls = 0
        return actual

    def at_check(self, actual: "object", expected: "object") -> "tuple[object, object]":
        given = self.checks.get(str(self.index))
        if given is None:
            return actual, expected
        print("\nfailmap: given", self.index)
        if "expected" in given:
            expected = self.with_types_of(given["expected"], expected)
        return self.with_types_of(given["actual"], expected) if "actual" in given else expected, expected

    def at_solve(self, solve: "Callable[..., object]") -> "Callable[..., object]":
        def replayed(*values: "object", **named: "object") -> "object":
            given = self.results.get(str(self.index + self.calls))
            self.calls += 1
            return solve(*values, **named) if given is None else given["actual"]

        return replayed

    def with_types_of(self, value: "object", model: "object") -> "object":
        """Restores the types that JSON lost, such as tuples and sets, by following those of the expected value."""
        if isinstance(value, list) and isinstance(model, (list, tuple)):
            models = list(model) + list(model[-1:] or [None]) * len(value)
            items = [self.with_types_of(item, models[index]) for index, item in enumerate(value)]
            if isinstance(model, list):
                return items
            return model._make(items) if hasattr(model, "_make") else tuple(items)
        if isinstance(value, list) and isinstance(model, (set, frozenset)):
            return {self.with_types_of(item, min(model, key=repr, default=None)) for item in value}
        if isinstance(value, dict) and isinstance(model, dict):
            keys = {key if isinstance(key, str) else str(key).lower().replace("none", "null"): key for key in model}
            pairs = [(keys.get(key, key), item) for key, item in value.items()]
            return {key: self.with_types_of(item, model.get(key)) for key, item in pairs}
        if isinstance(value, str) and hasattr(model, "real"):
            try:
                return type(model)(value)  # type: ignore[call-arg]
            except (ArithmeticError, TypeError, ValueError):
                return value
        return value
