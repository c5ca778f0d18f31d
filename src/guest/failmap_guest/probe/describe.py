"""Describes the running interpreter, as `Interpreter` in interpreter.rs reads it."""

import json
import os
import sys

from ..reply import Channel

# A folder with more shared libraries than this is taken to hold nothing else.
MAX_SINGLE_LIBRARIES = 200
# failmap starts the interpreter with `-s -B -c PROGRAM`.
OWN_ARGUMENTS = 4
# A shell sets these by itself.
SHELL_VARIABLES = ("PWD", "OLDPWD", "SHLVL", "_")


def has_ctypes() -> bool:
    """Packagers leave out or break this half of ctypes. The rest is plain Python."""
    try:
        import _ctypes  # noqa: F401
    except ImportError:
        return False
    return True


def installation_paths() -> "list[str]":
    """Returns the files and folders that belong to the interpreter. Some may not exist."""
    bases = {sys.base_prefix, sys.base_exec_prefix}
    prefixes = bases | {sys.prefix, sys.exec_prefix}
    # An editable install puts a project on sys.path, perhaps as /usr/src/app. That is not part of the interpreter.
    roots = tuple(os.path.join(prefix, tree) for prefix in prefixes for tree in ("lib", "local/lib", "site-packages"))
    paths = [entry for entry in sys.path if entry.startswith(roots)] + [os.path.dirname(os.__file__)]
    trees = ("lib", "lib64", "share/zoneinfo", "share/terminfo")
    paths += [os.path.join(prefix, tree) for prefix in prefixes for tree in trees]
    paths += [os.path.join(base, "ssl", name) for base in bases for name in ("cacert.pem", "openssl.cnf")]
    paths += [os.path.join(folder, "pyvenv.cfg") for folder in (sys.prefix, os.path.dirname(sys.executable))]
    # Debian's sitecustomize is a link into /etc.
    return [*paths, getattr(sys.modules.get("sitecustomize"), "__file__", None) or ""]


def mapped_code() -> "set[str]":
    """Returns the executable and the shared libraries that this process has loaded."""
    if not os.path.exists("/proc/self/maps"):
        return set()
    with open("/proc/self/maps", "rb") as maps:
        rows = [row.rstrip(b"\n").split(None, 5) for row in maps]
    return {os.fsdecode(row[5]) for row in rows if b"x" in row[1] and row[-1].startswith(b"/")}


def libraries_on(search_path: str, mapped: "set[str]") -> "tuple[list[str], list[str]]":
    """Returns the folders of LD_LIBRARY_PATH that hold libraries, and what scripts may read in them.

    An extension may load a library from any of these folders. One of them may also be a home folder, so scripts
    can read only its libraries, unless it is clearly a folder for libraries.
    """
    mapped_folders = {os.path.dirname(path) for path in mapped}
    folders, readable = [], []
    for folder in [os.path.realpath(entry) for entry in search_path.split(":") if entry]:
        names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
        libraries = [os.path.join(folder, name) for name in names if name.endswith(".so") or ".so." in name]
        if libraries:
            folders.append(folder)
            is_for_libraries = folder in mapped_folders or len(libraries) > MAX_SINGLE_LIBRARIES
            readable += [folder] if is_for_libraries else [path for path in libraries if os.path.isfile(path)]
    return folders, readable


def wrapped_command() -> "tuple[str, list[str], dict[str, str]] | None":
    """Returns the real program, its arguments and its environment, if `sys.executable` is a wrapper as on Nix."""
    if not os.path.exists("/proc/self/exe") or not os.path.exists(sys.executable):
        return None
    program = os.path.realpath("/proc/self/exe")
    if os.path.samefile(program, sys.executable):
        return None
    with open("/proc/self/cmdline", "rb") as cmdline, open("/proc/self/environ", "rb") as environ:
        words, variables = (os.fsdecode(file.read()).split("\0")[:-1] for file in (cmdline, environ))
    pairs = [pair.split("=", 1) for pair in variables if "=" in pair]
    return program, words[:-OWN_ARGUMENTS], {name: value for name, value in pairs if name not in SHELL_VARIABLES}


def describe() -> "dict[str, object]":
    # This comes first, because it maps a library that scripts must be able to read.
    ctypes_works = has_ctypes()
    mapped = mapped_code()
    library_path, libraries = libraries_on(os.environ.get("LD_LIBRARY_PATH", ""), mapped)
    readable = mapped.union(installation_paths(), libraries)
    wrapped = wrapped_command()
    if wrapped and not sys.flags.ignore_environment:
        set_by_wrapper = {entry for value in wrapped[2].values() for entry in value.split(":")}
        readable |= set_by_wrapper.intersection(sys.path)
    return {
        "implementation": {"cpython": "CPython", "pypy": "PyPy"}.get(sys.implementation.name, sys.implementation.name),
        "version": dict(zip(("major", "minor", "micro", "level", "serial"), sys.version_info)),
        "path": sys.executable,
        "build": sys.version,
        "free_threaded": "t" in getattr(sys, "abiflags", ""),
        "prefix": sys.prefix,
        # Conda keeps its named environments in a folder called envs.
        "is_environment": sys.prefix != sys.base_prefix or os.path.basename(os.path.dirname(sys.prefix)) == "envs",
        "import_path": sys.path,
        "readable": sorted(filter(os.path.exists, readable)),
        "library_path": library_path,
        "wrapped": wrapped and dict(zip(("program", "arguments", "environment"), wrapped)),
        "has_ctypes": ctypes_works,
    }


def main() -> None:
    Channel().send(json.dumps(describe()))
