"""The state of libraries that a fixture may prepare for `solve`, or look at afterwards."""

# By name, since a fixture may patch the module.
from os import environ

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RANDOM, DECIMAL, ENVIRONMENT = LIBRARIES = "<random>", "<decimal>", "<environ>"
FIRST_ENVIRONMENT = dict(environ)


def library_state(name: str) -> object:
    if name == RANDOM:
        return __import__("random").getstate()
    if name == DECIMAL:
        context = __import__("decimal").getcontext()
        return context.prec, context.rounding
    # Only the changes, since `HOME` would name a folder whose files the sample is not meant to have.
    keys = sorted({*FIRST_ENVIRONMENT, *environ})
    return tuple((key, environ.get(key)) for key in keys if environ.get(key) != FIRST_ENVIRONMENT.get(key))


def set_library_state(name: str, state: "Any") -> None:
    if name == RANDOM:
        __import__("random").setstate(state)
    elif name == DECIMAL:
        context = __import__("decimal").getcontext()
        context.prec, context.rounding = state
    elif state != library_state(name):
        set_environment({**dict.fromkeys(environ), **FIRST_ENVIRONMENT, **dict(state)})


def set_environment(values: "dict[str, str | None]") -> None:
    zone = environ.get("TZ")
    for key, value in values.items():
        if value is None:
            environ.pop(key, None)
        else:
            environ[key] = value
    if environ.get("TZ") != zone:
        __import__("time").tzset()
