def _failmap_guarded(solve: "object") -> "object":
    """Replaces a result that equals everything, since the fixture may compare a result before it prints it."""
    # A candidate may have rebound these names.
    from builtins import Exception, callable, dict, getattr, id, isinstance, list, object, set, tuple  # noqa: UP029

    def equals_anything(value: object) -> bool:
        for unrelated in (object(), -7046029254386353131):
            try:
                if (value == unrelated) is True:
                    return True
            except Exception:  # An honest `__eq__` may rely on the other's attributes.
                continue
        return False

    class Guarded:
        def __getattr__(self, name: "str") -> object:
            return getattr(solve, name)

        def __call__(self, /, *values: object, **named: object) -> object:
            assert callable(solve)
            result = solve(*values, **named)
            pending, visited = [result], set()
            while pending:
                value = pending.pop()
                if equals_anything(value):
                    return "<equal to everything>"
                if isinstance(value, (dict, list, set, tuple)) and id(value) not in visited:
                    visited.add(id(value))
                    pending.extend([*value, *value.values()] if isinstance(value, dict) else value)
            return result

    return Guarded()
