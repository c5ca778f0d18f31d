//! What the sandbox saw a script attempt in vain. The script may have caught the error.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Limit;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// Completes "the sandbox refused to": `read`, `open a socket`.
    pub act: String,
    /// The act's object, as the script spelled it.
    pub path: Option<PathBuf>,
}

/// What Python, its allocators, readline, BLAS and Ubuntu's crash reporter look at unasked, and do well without.
#[rustfmt::skip]
const ROUTINE: [&str; 15] = [
    "/proc/self/stat", "/proc/self/status", "/proc/self/smaps_rollup", "/proc/stat",
    "/proc/sys/vm", "/proc/sys/crypto", "/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm",
    "/etc/inputrc", "/etc/default/apport", "/etc/apport", "/etc/apt", "/usr/share/dpkg", "/var/lib/dpkg",
];

impl Refusal {
    /// Whether it is to be blamed only by an error that names its file.
    pub fn is_routine(&self) -> bool {
        self.path.as_ref().is_some_and(|path| ROUTINE.iter().any(|routine| path.starts_with(routine)))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.act)?;
        self.path.iter().try_for_each(|path| write!(out, " {}", path.display()))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Incidents {
    /// The latest few, oldest first, without repeats.
    pub refusals: Vec<Refusal>,
    /// Those from before the script began. Python remembers a folder that it could not list.
    pub refusals_at_start: Vec<Refusal>,
    pub limits: BTreeSet<Limit>,
    /// A limit that the script tried to set higher than failmap had. Known only of a watched run.
    pub unraised: Option<Limit>,
    /// Whether a call on the script's own files failed because failmap may not read the script's memory.
    pub unserved: bool,
    /// Whether refused system calls came to failmap at all. If not, `refusals` proves nothing.
    pub supervised: bool,
    /// Neither the script nor failmap sent the SIGKILL that ended it. Known only of a watched run.
    pub killed_from_outside: bool,
}
