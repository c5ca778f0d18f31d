"""Unit tests of src/guest/failmap_guest. Run them with each Python that `scripts/install-pytest` prints."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import failmap_guest
import pytest
from failmap_guest.reply import MARKER


class Process:
    """A finished interpreter, with its replies apart from what it printed."""

    def __init__(self, finished):
        self.code, self.stderr = finished.returncode, finished.stderr.decode()
        printed, *marked = finished.stdout.split(MARKER)
        lines = [part.partition(b"\n") for part in marked]
        self.replies = [json.loads(line[0]) for line in lines]
        self.stdout = b"".join([printed, *(line[2] for line in lines)]).decode()


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def run(tmp_path, project):
    """Runs code in a new interpreter, for the modules that change a process for good. Its folders are the sandbox's."""
    home, work = (tmp_path.resolve() / "scratch" / name for name in ("home", "work"))
    home.mkdir(parents=True)
    work.mkdir()
    package_folder = str(Path(failmap_guest.__file__).parents[1])

    def run(code, *arguments):
        (work / "case.py").write_text(f"import sys; sys.path.append({package_folder!r})\n{dedent(code)}")
        environment = {"HOME": str(home), "PYTHONPATH": str(project), "PYTHONHASHSEED": "0", "PATH": os.defpath}
        command = [sys.executable, "-B", "case.py", *arguments]
        return Process(subprocess.run(command, cwd=work, env=environment, capture_output=True, check=False))

    return run
