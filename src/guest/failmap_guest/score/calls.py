"""Prints each call of `solve` with its arguments. This text goes first in a traced fixture."""


def _failmap_traced(source: "str", solve: "object") -> "object":
    # A candidate may have rebound these names.
    from builtins import callable, print, repr
    from json import dumps

    def traced(*values: "object", **named: "object") -> "object":
        arguments = [repr(value) for value in values] + [f"{name}={value!r}" for name, value in named.items()]
        print("\nfailmap: call", dumps([source, "solve(" + ", ".join(arguments) + ")"]))
        assert callable(solve)
        return solve(*values, **named)

    return traced
