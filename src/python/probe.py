"""Describe the running interpreter on one line of JSON.

Any Python can parse this file, so that an old one can say how old it is.
"""

import sys

if sys.path and sys.path[0] == "":
    del sys.path[0]  # The user's directory must not shadow the modules below.

OLDEST = (3, 8)
if sys.version_info[:2] < OLDEST:
    sys.exit("it is Python " + sys.version.split()[0] + ", and failmap needs 3.8 or later")

import json
import os

try:
    # Packagers leave out or break this half of ctypes; the rest is plain Python.
    import _ctypes  # noqa: F401

    has_ctypes = True
except ImportError:
    has_ctypes = False

bases = {sys.base_prefix, sys.base_exec_prefix}
prefixes = bases | {sys.prefix, sys.exec_prefix}
# An editable install puts a project on sys.path, perhaps as /usr/src/app. It is not the interpreter's.
homes = tuple(os.path.join(prefix, tree) for prefix in prefixes for tree in ("lib", "local/lib", "site-packages"))
readable = [entry for entry in sys.path if entry.startswith(homes)] + [os.path.dirname(os.__file__)]
trees = ("lib", "lib64", "share/zoneinfo", "share/terminfo")
readable += [os.path.join(prefix, tree) for prefix in prefixes for tree in trees]
readable += [os.path.join(base, "ssl", name) for base in bases for name in ("cacert.pem", "openssl.cnf")]
readable += [os.path.join(folder, "pyvenv.cfg") for folder in (sys.prefix, os.path.dirname(sys.executable))]
# Debian's sitecustomize is a link into /etc.
readable += [getattr(sys.modules.get("sitecustomize"), "__file__", None) or ""]

mapped = set()
if os.path.exists("/proc/self/maps"):
    with open("/proc/self/maps", "rb") as maps:
        rows = [row.rstrip(b"\n").split(None, 5) for row in maps]
    mapped = {os.fsdecode(row[5]) for row in rows if b"x" in row[1] and row[-1].startswith(b"/")}
mapped_folders = {os.path.dirname(path) for path in mapped}

# An extension may load a library from any of these folders. One may also be a home folder, so scripts
# get only its libraries, unless it is plainly kept for libraries.
MOST_SINGLE_LIBRARIES = 200
library_path = []
for folder in [os.path.realpath(entry) for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]:
    names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    libraries = [os.path.join(folder, name) for name in names if name.endswith(".so") or ".so." in name]
    if libraries:
        library_path.append(folder)
        is_for_libraries = folder in mapped_folders or len(libraries) > MOST_SINGLE_LIBRARIES
        readable += [folder] if is_for_libraries else [path for path in libraries if os.path.isfile(path)]

# Nix makes sys.executable a wrapper, which sets variables and executes the real interpreter.
wrapped = None
if os.path.exists("/proc/self/exe") and os.path.exists(sys.executable):
    program = os.path.realpath("/proc/self/exe")
    if not os.path.samefile(program, sys.executable):
        with open("/proc/self/cmdline", "rb") as cmdline, open("/proc/self/environ", "rb") as environ:
            words, variables = (os.fsdecode(file.read()).split("\0")[:-1] for file in (cmdline, environ))
        # The last four words are failmap's own, and a shell adds these variables by itself.
        pairs = [pair.split("=", 1) for pair in variables if "=" in pair]
        environment = {name: value for name, value in pairs if name not in ("PWD", "OLDPWD", "SHLVL", "_")}
        wrapped = {"program": program, "arguments": words[:-4], "environment": environment}
        if not sys.flags.ignore_environment:
            named = {entry for value in environment.values() for entry in value.split(":")}
            readable += [entry for entry in sys.path if entry in named]

description = {
    "implementation": {"cpython": "CPython", "pypy": "PyPy"}.get(sys.implementation.name, sys.implementation.name),
    "version": dict(zip(("major", "minor", "micro", "level", "serial"), sys.version_info)),
    "path": sys.executable,
    "build": sys.version,
    "free_threaded": "t" in getattr(sys, "abiflags", ""),
    "prefix": sys.prefix,
    # Conda keeps its named environments in a folder called envs.
    "is_environment": sys.prefix != sys.base_prefix or os.path.basename(os.path.dirname(sys.prefix)) == "envs",
    "import_path": sys.path,
    "readable": sorted(path for path in mapped.union(readable) if os.path.exists(path)),
    "library_path": library_path,
    "wrapped": wrapped,
    "has_ctypes": has_ctypes,
}
sys.stdout.write("\n" + json.dumps(description) + "\n")
