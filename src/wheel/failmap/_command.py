"""Builds a command line for the binary, and words its failure."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from importlib import metadata

_LONGEST_MESSAGE = 4000


class FailmapError(RuntimeError):
    """failmap could not start, could not do the job, or ended before it answered."""


def command(
    name: str,
    paths: Sequence[str | os.PathLike[str]],
    python: str | os.PathLike[str] | None,
    timeout: float | None,
    jobs: int | None,
    flags: Sequence[str],
) -> list[str]:
    if isinstance(flags, str):
        raise TypeError("flags must be a list of words, not one string")
    options = {"python": None if python is None else os.fspath(python), "timeout": timeout, "jobs": jobs}
    given = [f"--{option}={value}" for option, value in options.items() if value is not None]
    return [_binary(), name, *given, *flags, "--", *(os.fspath(path) for path in paths)]


def failure(what: str, exit_code: int, stderr: bytes) -> FailmapError:
    ending = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
    said = stderr.decode(errors="replace").strip()[-_LONGEST_MESSAGE:]
    return FailmapError(f"cannot {what}: failmap {ending}" + (f"\n{said}" if said else ""))


def _binary() -> str:
    """The one that was installed with this package, since its environment need not be on PATH."""
    try:
        files = metadata.files("failmap") or []
    except metadata.PackageNotFoundError:
        files = []
    installed = (str(file.locate()) for file in files if file.name == "failmap")
    found = next(filter(os.path.isfile, installed), None) or shutil.which("failmap")
    if found is None:
        raise FailmapError("cannot find the failmap binary; install the failmap wheel again")
    return found
