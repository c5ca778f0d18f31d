"""Answers the one question for which Python's own library starts a process unasked."""

import platform


def answer(processor: str) -> None:
    """Has `platform` take `processor` for what `uname -p` prints. On Python 3.8 even `import uuid` asks."""
    names = vars(platform)
    if "_Processor" in names:
        names["_Processor"].from_subprocess = lambda: processor
    else:
        names["_syscmd_uname"] = lambda *_: processor
