//! What `--project` lets a record read, each act beside the same one unconfined.

use std::os::unix::fs::symlink;

use serde_json::Value;

use super::project;
use crate::support::{Finish, PYTHON, failmap, verify};

const ACTS: &str = r#"
import json, os, shop.files
ROOT = shop.files.__file__[: -len("src/shop/files.py")]
def works(name, mode):
    try: open(ROOT + name, mode).close()
    except PermissionError: return False
    return True
names = "data/a.txt data/deep/b.txt link-in .pytest.ini .env .git/config data/deep/.key link-out soft hard venv/key"
print(*[name for name in names.split() if works(name, "r")], *[name for name in ("data/a.txt", "new") if works(name, "a")])
"#;

#[test]
fn the_project_is_readable_apart_from_what_is_hidden_and_is_never_written_to() {
    let names = "data/a.txt data/deep/b.txt data/deep/.key .env .git/config .pytest.ini venv/pyvenv.cfg venv/key";
    let folder = project(&Vec::from_iter(names.split(' ').map(|name| (name, "")).chain([("acts.py", ACTS)])));
    let (outside, at) = (tempfile::NamedTempFile::new().unwrap(), |name| folder.path().join(name));
    symlink("data/a.txt", at("link-in")).unwrap();
    symlink(outside.path(), at("link-out")).unwrap();
    symlink(".git/config", at("soft")).unwrap();
    std::fs::hard_link(at(".env"), at("hard")).unwrap();
    let record = |flags: &[&str]| {
        let mut command = failmap("record");
        command.current_dir(&folder).args([
            "--id",
            "acts",
            "--script",
            "script=acts.py",
            "--project",
            ".",
            "--out",
            "acts.json",
            "--python",
        ]);
        command.arg(&*PYTHON).args(flags).run().exits(0);
        let record: Value = serde_json::from_slice(&std::fs::read(at("acts.json")).unwrap()).unwrap();
        record["verification"]["script"]["stdout"].as_str().unwrap().to_owned()
    };
    assert_eq!(record(&["--no-sandbox"]).split(' ').count(), 13);
    assert_eq!(record(&[]), "data/a.txt data/deep/b.txt link-in .pytest.ini\n");

    let run = verify(at("acts.json")).arg("--project").arg(folder.path()).run().exits(0);
    assert_eq!(run.results()[0]["engine"], "fresh");
    assert_eq!(verify(at("acts.json")).run().exits(1).verdicts(), ["drifted/crash"]);
}
