def _failmap_traced(source, solve):
    from builtins import print, repr
    from json import dumps

    def traced(*values, **named):
        arguments = [repr(value) for value in values] + [f"{name}={value!r}" for name, value in named.items()]
        print("\nfailmap: call", dumps([source, "solve(" + ", ".join(arguments) + ")"]))
        return solve(*values, **named)

    return traced
