"""Makes the test runner start faster, since a suite with changes starts it a dozen times on each Python."""

import gc
import sys


class StartUp:
    """Lasts from the start of the process until the tests are collected. They then run as they would have."""

    def __init__(self, is_rerun: bool, keeps_bytecode: bool) -> None:
        # PyPy's collector has no threshold.
        self.pauses_collector = is_rerun and hasattr(gc, "freeze")
        self.dont_write_bytecode = sys.dont_write_bytecode
        # The sandbox keeps what is written for this run only, so `PYTHONDONTWRITEBYTECODE` loses nothing.
        sys.dont_write_bytecode = sys.dont_write_bytecode and not keeps_bytecode
        if self.pauses_collector:
            self.threshold = gc.get_threshold()
            gc.set_threshold(0)

    def end(self) -> None:
        sys.dont_write_bytecode = sys.dont_write_bytecode or self.dont_write_bytecode
        if self.pauses_collector:
            gc.freeze()
            if gc.get_threshold()[0] == 0:
                gc.set_threshold(*self.threshold)
