"""Calls to C functions through `_ctypes`, since importing `ctypes` would load modules that a script could notice."""

import _ctypes
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Long(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "l"


class Address(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "z"


class CFunction(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_PYTHONAPI
    _restype_ = Long


class Reference(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "O"


def long_bytes(number: int) -> bytes:
    return number.to_bytes(_ctypes.sizeof(Long), sys.byteorder)


def address_of(symbol: str) -> int:
    return _ctypes.dlsym(_ctypes.dlopen(None), symbol)  # type: ignore[arg-type]


def c_function(name: str) -> "Callable[..., int]":
    return CFunction(address_of(name))


syscall = c_function("syscall")
