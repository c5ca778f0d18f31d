import os
import sys
from pathlib import Path

import failmap_guest
import pytest
from failmap_guest import reply
from failmap_guest.loader import load

ROOT = Path(failmap_guest.__file__).parent


def code(source):
    return compile(source, "<test>", "exec")


def test_modules_import_each_other_and_are_gone_from_sys_modules():
    before = set(sys.modules)
    package = load(
        [
            ("sample", None),
            ("sample.base", code("VALUE = 20")),
            ("sample.inner", None),
            ("sample.inner.one", code("from ..base import VALUE\nVALUE += 1")),
            ("sample.inner.two", code("from . import one\ndef twice(): return 2 * one.VALUE")),
        ]
    )
    assert set(sys.modules) == before
    assert package.inner.two.twice() == 42


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda path: str(path.relative_to(ROOT)))
def test_every_module_compiles_without_a_warning(path):
    compile(path.read_bytes(), str(path), "exec")


def test_a_reply_is_written_whole_through_short_writes(monkeypatch, tmp_path):
    monkeypatch.setattr(reply, "write", lambda descriptor, data: os.write(descriptor, data[:3]))
    with open(tmp_path / "out", "wb") as out:
        reply.Channel(out.fileno()).send('["\u00e9", "\udc80"]')
    assert (tmp_path / "out").read_bytes() == reply.MARKER + '["\u00e9", "?"]\n'.encode()


def test_the_tracer_imports_no_slow_module(run):
    process = run("""
        before = set(sys.modules)
        import failmap_guest.trace.tracer
        print(*sorted(name for name in set(sys.modules) - before if not name.startswith("failmap_guest")))
    """)
    assert process.code == 0
    assert set(process.stdout.split()) <= {"__future__", "_ast", "_collections", "binascii"}


def test_a_script_runs_as_main_and_its_traceback_has_no_frame_of_ours(run, project):
    source = "import sys\nprint(__name__, __file__, sys.argv, input())\n1 / 0\n"
    (project / "job.py").write_text(source)
    launch = "from failmap_guest import script; script.Launch(*sys.argv[1:], ['job.py', '-n'], b'in'.hex(), []).run()"
    process = run(launch, source, str(project / "job.py"))
    assert (process.code, process.stdout) == (1, f"__main__ {project}/job.py ['job.py', '-n'] in\n")
    assert process.stderr.count('  File "') == 1
    assert "line 3, in <module>\n    1 / 0\n" in process.stderr


def test_a_crash_opens_the_debugger_in_the_scripts_own_frame(run):
    process = run("""
        import pdb
        from failmap_guest import post_mortem
        pdb.post_mortem = lambda frames: print(frames.tb_frame.f_globals["total"], frames.tb_next)
        with open("case.py", "w") as script:
            script.write("total = 21\\ntotal / 0\\n")
        post_mortem.run(globals())
    """)
    assert (process.code, process.stdout) == (1, "21 None\n")
    assert process.stderr.count('  File "') == 1
