import os
import sys

from failmap_guest.probe import describe


def test_the_description_is_of_this_interpreter(run):
    [reply] = run("from failmap_guest.probe.describe import main; main()").replies
    assert tuple(reply["version"].values()) == tuple(sys.version_info)
    assert (reply["path"], reply["wrapped"]) == (sys.executable, None)
    assert os.path.dirname(os.__file__) in reply["readable"]


def test_a_project_on_the_import_path_is_not_part_of_the_interpreter(monkeypatch):
    project, library = os.path.join(sys.prefix, "src", "app"), os.path.join(sys.prefix, "lib", "extra")
    monkeypatch.setattr(sys, "path", [project, library])
    paths = describe.installation_paths()
    assert library in paths
    assert project not in paths


def test_only_the_libraries_of_a_mixed_folder_are_readable(project):
    for name in "libone.so", "libtwo.so.2", "secret.txt":
        (project / name).touch()
    folders, readable = describe.libraries_on(f":{project}:{project}/absent", set())
    assert (folders, sorted(readable)) == ([str(project)], [f"{project}/libone.so", f"{project}/libtwo.so.2"])
    assert describe.libraries_on(str(project), {f"{project}/libone.so"})[1] == [str(project)]
