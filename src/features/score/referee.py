# Importing `typing` would take longer than the rest of the run. Type checkers take this name to be true.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _FailmapReferee:
    """Puts values that a sample printed into a run of the case's own code, so that the case's rule judges them.

    `checks` and `results` map the index of a check, as text, to what replaces the arguments of
    `check` and the result of `solve`.
    """

    def __init__(self, checks: "Any", results: "Any") -> None:
        self.checks = checks
        self.results = results
        self.index = 0
        self.calls = 0

    def count(self, actual: "Any") -> "Any":
        self.index += 1
        self.calls = 0
        return actual

    def at_check(self, actual: "Any", expected: "Any") -> "Any":
        given = self.checks.get(str(self.index))
        if given is None:
            return actual, expected
        print("\nfailmap: given", self.index)
        if "expected" in given:
            expected = self.shaped(given["expected"], expected)
        return self.shaped(given["actual"], expected) if "actual" in given else expected, expected

    def at_solve(self, solve: "Any") -> "Any":
        def replayed(*values: "Any", **named: "Any") -> "Any":
            given = self.results.get(str(self.index + self.calls))
            self.calls += 1
            return solve(*values, **named) if given is None else given["actual"]

        return replayed

    def shaped(self, value: "Any", model: "Any") -> "Any":
        """Gives a value back the types that JSON took from it, which the expected value still has."""
        if isinstance(value, list) and isinstance(model, (list, tuple)):
            models = list(model) + list(model[-1:] or [None]) * len(value)
            items = [self.shaped(item, models[index]) for index, item in enumerate(value)]
            if isinstance(model, list):
                return items
            return model._make(items) if hasattr(model, "_make") else tuple(items)
        if isinstance(value, list) and isinstance(model, (set, frozenset)):
            return {self.shaped(item, min(model, key=repr, default=None)) for item in value}
        if isinstance(value, dict) and isinstance(model, dict):
            keys = {key if isinstance(key, str) else str(key).lower().replace("none", "null"): key for key in model}
            pairs = [(keys.get(key, key), item) for key, item in value.items()]
            return {key: self.shaped(item, model.get(key)) for key, item in pairs}
        if isinstance(value, str) and hasattr(model, "real"):
            try:
                return type(model)(value)
            except (ArithmeticError, TypeError, ValueError):
                return value
        return value
