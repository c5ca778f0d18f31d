"""The parts of those objects of the standard library that hold only data, and hold it alike in every version."""

from __future__ import annotations

from gc import get_referents
from types import BuiltinMethodType

from ..trace.contents import name_of, package_of
from .databases import connection_of
from .outputs import is_stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..trace.contents import Layout

# The attribute in which each of these holds a stream.
WRAPPERS = {
    ("tempfile", "_TemporaryFileWrapper"): "file",
    ("tempfile", "SpooledTemporaryFile"): "_file",
    ("codecs", "StreamReaderWriter"): "stream",
}
# A method of one of these may be passed as a callback.
COLLECTORS = {"list", "dict", "set", "deque", "StringIO", "BytesIO"}


def parts_of(value: Any, layout: Layout, max_items: int) -> dict[str, object] | None:
    """Returns None for any other object."""
    module, name = package_of(type(value)), name_of(type(value))
    if (module, name) == ("xml.etree.ElementTree", "Element"):
        children = value[:max_items]
        return {"tag": value.tag, "attrib": value.attrib, "text": value.text, "tail": value.tail, "children": children}
    if (module, name) == ("xml.etree.ElementTree", "ElementTree"):
        return {"root": layout.state(value)["_root"]}
    if (module, name) == ("functools", "partial"):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if module == "builtins" and name in ("list_iterator", "tuple_iterator"):
        _, (items,), *place = value.__reduce__()
        base: Any = list if name == "list_iterator" else tuple
        return {"items": base.__getitem__(items, slice(place[0], place[0] + max_items)) if place else base()}
    if type(value) is BuiltinMethodType and name_of(type(value.__self__)) in COLLECTORS:
        return {"self": value.__self__}
    if (module, name) == ("sqlite3", "Row"):
        return {"columns": list(zip(value.keys(), value))}
    if module == "configparser" and name.endswith("ConfigParser"):
        return {"defaults": layout.state(value)["_defaults"], "sections": layout.state(value)["_sections"]}
    if (module, name) == ("urllib.request", "Request"):
        state = layout.state(value)
        return {"url": state["_full_url"], "data": state["_data"], "headers": state["headers"]}
    if module == "_csv" and name in ("writer", "Writer"):
        return {"file": next(one.__self__ for one in get_referents(value) if type(one) is BuiltinMethodType)}
    if (module, name) == ("csv", "DictWriter"):
        return {"writer": value.writer}
    if module in ("queue", "asyncio.queues") and name.endswith("Queue"):
        state = layout.state(value)
        return {"items": state["queue" if module == "queue" else "_queue"]}
    if module == "email.message" or module.startswith("email.mime."):
        state = layout.state(value)
        return {"headers": state["_headers"], "payload": state["_payload"]}
    return None


def sink_of(value: Any) -> object:
    """The stream or the database that an object is or wraps. None if there is none."""
    module, name = package_of(type(value)), name_of(type(value))
    if (module, name) in WRAPPERS:
        value = vars(value).get(WRAPPERS[module, name])
    return value if is_stream(value) else connection_of(value)
