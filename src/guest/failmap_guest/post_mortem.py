"""Runs case.py as `python case.py` would, and opens the debugger where it crashes."""

import os
import sys


def run(main_namespace: "dict[str, object]") -> None:
    path = os.path.abspath("case.py")
    script = type(sys)("__main__")
    # Left to itself, `exec` would make `__builtins__` a dict, where a script finds a module.
    vars(script).update({name: value for name, value in main_namespace.items() if name.startswith("__")})
    vars(script).update(__doc__=None, __file__=path)
    sys.modules["__main__"] = script
    sys.argv[:] = ["case.py"]
    sys.path[0] = os.path.dirname(path)
    with open(path, "rb") as file:
        source = file.read()
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(script))
    except SystemExit:
        raise
    except BaseException as error:
        # The first frame is this function's. A syntax error leaves no other.
        frames = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        has_left_debugger = type(error).__name__ == "BdbQuit"
        if frames and not has_left_debugger:
            import pdb

            pdb.post_mortem(frames)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)
