"""Sets up `sys.path` as `python -m` would in the project."""

import os
import sys


def remove_project() -> None:
    """For `--isolated`, where the sandbox has put the project ahead of the standard library that the driver needs."""
    unwanted = os.environ["PYTHONPATH"].split(os.pathsep)
    sys.path[:] = [path for path in sys.path if path not in unwanted]


def enter_project(root: str) -> None:
    os.chdir(root)
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = root
    # This comes last, so that it serves only a project that is not installed.
    source = os.path.join(root, "src")
    if os.path.isdir(source) and not os.path.exists(os.path.join(source, "__init__.py")):
        sys.path.append(source)
