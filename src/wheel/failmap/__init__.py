"""Score repairs and verify recordings from Python. The `failmap` binary does the work, in a child process."""

from ._command import FailmapError
from ._scorer import Score, Scorer, Status
from ._verify import Report, verify

__all__ = ["FailmapError", "Report", "Score", "Scorer", "Status", "verify"]
