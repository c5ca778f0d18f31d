"""Gives a script the function with which it joins the link."""

import builtins
import os
import sys

from .constructions import CONSTRUCTIONS
from .fixture import FixtureLink
from .rehearsal import rehearse
from .sample import SampleLink
from .wire import Wire


def install(is_template: bool) -> None:
    """Standard input is the socket to failmap.

    A fresh interpreter moves it out of the way. A worker cannot change its descriptors, and runs no script that reads
    standard input.
    """
    descriptor = 0
    if is_template:
        rehearse()
    else:
        descriptor, null = os.dup(0), os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)

    def sample(shared: str, common: str, redefined: str) -> None:
        SampleLink(Wire(descriptor), sys._getframe(1).f_globals, shared, common).run(redefined)

    def fixture(shared: str, common: str, members: str, copies: bool) -> FixtureLink:
        return FixtureLink(Wire(descriptor), sys._getframe(1).f_globals, shared, common, members, copies)

    vars(builtins).update(_failmap_sample=sample, _failmap_fixture=fixture, _failmap_watch=CONSTRUCTIONS.watch)
