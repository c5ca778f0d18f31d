//! The kinds of machine that failmap meets, staged on this one.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{PYTHON, skip, tested_binary, verify};

const NOBODY: u32 = 65534;
const SYSTEM_PYTHON: &str = "/usr/bin/python3";

/// Takes the process's one seccomp listener, as some container runtimes do, then runs a command.
const TAKE_LISTENER: &str = "
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
allow_all = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7FFF0000))
assert libc.prctl(38, 1, 0, 0, 0) == 0
os.set_inheritable(libc.syscall(int(sys.argv[1]), 1, 8, struct.pack('HP', 1, ctypes.addressof(allow_all))), True)
os.execv(sys.argv[2], sys.argv[2:])
";

/// `command`, started by `launcher`.
pub fn through(mut launcher: Command, command: &Command) -> Command {
    launcher.arg(command.get_program()).args(command.get_args()).stdin(Stdio::null());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => launcher.env(name, value),
            None => launcher.env_remove(name),
        };
    }
    launcher
}

pub fn without_listener(command: &Command) -> Command {
    let mut launcher = Command::new(&*PYTHON);
    launcher.args(["-c", TAKE_LISTENER, &libc::SYS_seccomp.to_string()]);
    through(launcher, command)
}

/// Who runs failmap.
#[derive(Clone, Copy)]
pub struct User(pub Option<u32>);

impl User {
    pub const CURRENT: Self = Self(None);

    pub fn ordinary() -> Option<Self> {
        if !rustix::process::geteuid().is_root() {
            return Some(Self::CURRENT);
        }
        // Root's own Pythons are usually out of other users' reach.
        if !Path::new(SYSTEM_PYTHON).exists() {
            skip(SYSTEM_PYTHON);
            return None;
        }
        Some(Self(Some(NOBODY)))
    }

    pub fn give(self, path: &Path) {
        std::os::unix::fs::chown(path, self.0, self.0).unwrap();
    }

    pub fn runs(self, command: &mut Command) -> &mut Command {
        match self.0 {
            Some(id) => command.uid(id).gid(id),
            None => command,
        }
    }

    /// Like [`verify`]. The folder of `cases` is opened up to the user.
    pub fn verify(self, cases: &Path) -> Command {
        if self.0.is_none() {
            return verify(cases);
        }
        let folder = cases.parent().unwrap();
        fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
        let binary = folder.join("failmap");
        // Copied by another process: a file that this one has open for writing cannot be executed.
        assert!(binary.exists() || Command::new("cp").arg(tested_binary()).arg(&binary).status().unwrap().success());
        let mut command = Command::new(binary);
        command.arg("verify").arg(cases).args(["--python", SYSTEM_PYTHON, "--format", "json"]);
        self.runs(&mut command).env_clear().current_dir(folder).stdin(Stdio::null());
        command
    }
}
