"""Runs as text before the probe is loaded. Python 2 can run it too, so that an old Python can say how old it is."""

import sys

if sys.path and sys.path[0] == "":
    del sys.path[0]  # The user's directory must not shadow the modules that the probe imports.

OLDEST = (3, 8)
if sys.version_info[:2] < OLDEST:
    sys.exit("it is Python " + sys.version.split()[0] + ", and failmap needs 3.8 or later")
