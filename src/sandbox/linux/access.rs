//! Which files a script may use, as Landlock rules.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::{Mode, OFlags};

use super::layout::{Layout, is_within};
use super::system_files;
use crate::python::Interpreter;
use crate::sandbox::{Code, Policy, Project, Role};

/// Shared libraries, and the data that the standard library consults.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64", "/etc/ld.so.cache",
    "/etc/localtime", "/etc/zoneinfo", "/usr/share/zoneinfo", "/usr/share/lib/zoneinfo",
    "/usr/share/locale", "/etc/locale.alias", "/etc/terminfo", "/usr/share/terminfo", "/usr/share/tcltk",
    // `mimetypes` fails on a file of its list that exists and cannot be read.
    "/etc/mime.types", "/etc/httpd/mime.types", "/etc/httpd/conf/mime.types", "/etc/apache/mime.types",
    "/etc/apache2/mime.types", "/usr/local/etc/httpd/conf/mime.types", "/usr/local/etc/mime.types",
    "/etc/ssl/openssl.cnf", "/etc/ssl/certs", "/usr/share/ca-certificates", "/etc/pki/tls/openssl.cnf",
    "/etc/pki/ca-trust/extracted", "/etc/crypto-policies", "/usr/share/crypto-policies",
    "/etc/services", "/etc/protocols", "/etc/os-release",
    "/sys/devices/system/cpu/online", "/sys/devices/system/cpu/possible",
    "/dev/zero", "/dev/random", "/dev/urandom",
];
/// PyPy sizes its nursery by the processor's cache, and complains on stderr if it cannot.
const PROCESSOR: &[&str] = &["/proc/cpuinfo", "/sys/devices/system/cpu"];
const NULL_DEVICE: &str = "/dev/null";
/// Nix keeps each library in a tree of its own, all of them public.
const NIX_STORE: &str = "/nix/store";
/// From 3.14, Python finds the size of its stack here. Without it, it recurses half as deep.
pub const OWN_MEMORY_MAP: &str = "/proc/self/maps";
const LANDLOCK_RULE_PATH_BENEATH: libc::c_int = 1;

struct Grant {
    /// Free of symbolic links.
    path: PathBuf,
    handle: PathFd,
    rights: BitFlags<AccessFs>,
}

/// What every script of one interpreter may use besides its own folders.
pub struct FileAccess {
    abi: ABI,
    code: Code,
    grants: Vec<Grant>,
    pub project: Option<Arc<Project>>,
    pub needs_memory_map: bool,
}

impl FileAccess {
    pub fn new(abi: i32, python: &Interpreter, policy: &Policy) -> Result<Self> {
        let (code, needs_memory_map) = (policy.code, (python.version.major, python.version.minor) >= (3, 14));
        let mut access = Self { abi: abi.into(), code, grants: Vec::new(), project: None, needs_memory_map };
        let mut read = AccessFs::ReadFile | AccessFs::ReadDir | AccessFs::IoctlDev;
        if code == Code::Own {
            // Whatever it can read it could also copy and run.
            read |= AccessFs::Execute;
            // A folder around the project or among its visible ones would open hidden files too.
            let overlaps_project = |path: &Path| {
                let both = policy.project.as_ref().zip(path.canonicalize().ok());
                both.is_some_and(|(project, path)| project.root.starts_with(&path) || project.reaches(&path))
            };
            for path in system_files::for_own_code(python).iter().filter(|path| !overlaps_project(path)) {
                let _ = access.grant(path, read);
            }
            for device in system_files::WRITABLE_DEVICES {
                let _ = access.grant(Path::new(device), read | AccessFs::WriteFile | AccessFs::Truncate);
            }
        }
        let nix = python.program().canonicalize()?.starts_with(NIX_STORE).then_some(NIX_STORE);
        let processor = PROCESSOR.iter().filter(|_| !python.is_cpython());
        for path in SYSTEM.iter().chain(processor).copied().chain(nix).map(Path::new) {
            // Most systems lack some of these.
            let _ = access.grant(path, read);
        }
        for path in policy.also_readable.iter().chain(&python.readable) {
            access.grant(path, read).with_context(|| format!("cannot allow reading {}", path.display()))?;
        }
        access.grant(Path::new(NULL_DEVICE), read | AccessFs::WriteFile | AccessFs::Truncate)?;
        // The kernel executes the dynamic loader along with the interpreter.
        let is_loader =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("ld-"));
        for program in python.readable.iter().filter(is_loader).map(PathBuf::as_path).chain([python.program()]) {
            access.grant(program, AccessFs::ReadFile | AccessFs::Execute)?;
        }
        Ok(access)
    }

    fn grant(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> Result<()> {
        let path = path.canonicalize()?;
        let rights = rights & if path.is_dir() { AccessFs::from_all(self.abi) } else { AccessFs::from_file(self.abi) };
        if !self.permits(&path, rights) {
            self.grants.push(Grant { handle: PathFd::new(&path)?, path, rights });
        }
        Ok(())
    }

    /// Whether a grant covers `path`, which must be free of symbolic links.
    pub fn permits(&self, path: &Path, rights: impl Into<BitFlags<AccessFs>>) -> bool {
        let rights = rights.into();
        let in_project = |project: &Arc<Project>| {
            rights == AccessFs::ReadDir && path.starts_with(&project.root)
                || self.rights_in_project().contains(rights) && project.may_read(path)
        };
        self.grants.iter().any(|grant| grant.rights.contains(rights) && is_within(path, &grant.path))
            || self.project.as_ref().is_some_and(in_project)
    }

    fn rights_in_project(&self) -> BitFlags<AccessFs> {
        match self.code {
            Code::Record => AccessFs::ReadFile.into(),
            Code::Own => AccessFs::ReadFile | AccessFs::Execute,
        }
    }

    pub fn ruleset(&self, layout: &Layout, role: Role) -> Result<OwnedFd> {
        let all = AccessFs::from_all(self.abi);
        let mut ruleset = Ruleset::default().handle_access(all)?;
        if self.abi >= ABI::V4 {
            ruleset = ruleset.handle_access(AccessNet::from_all(self.abi))?;
        }
        if self.abi >= ABI::V6 {
            ruleset = ruleset.scope(Scope::from_all(self.abi))?;
        }
        let mut ruleset = ruleset.create()?;
        for grant in &self.grants {
            ruleset = ruleset.add_rule(PathBeneath::new(&grant.handle, grant.rights))?;
        }
        if let Some(project) = &self.project {
            ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(&project.root)?, AccessFs::ReadDir))?;
            // They are opened one at a time, as there may be more of them than descriptors. Some may be gone by now.
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            for handle in project.readable().iter().flat_map(|path| rustix::fs::open(path, flags, Mode::empty())) {
                ruleset = ruleset.add_rule(PathBeneath::new(handle, self.rights_in_project()))?;
            }
        }
        let own = match role {
            Role::Template => AccessFs::ReadFile | AccessFs::ReadDir,
            _ if self.code == Code::Own => all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
            Role::Script | Role::Watched | Role::Suite => {
                all & !(AccessFs::Execute | AccessFs::MakeChar | AccessFs::MakeBlock)
            }
        };
        for (path, right) in &layout.readable {
            ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(path)?, *right))?;
        }
        for folder in &layout.writable {
            ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(folder)?, own))?;
        }
        Option::from(ruleset).context("the kernel made no Landlock ruleset")
    }
}

/// For the forked child, since the file exists only once the process does. Does not allocate.
pub fn allow_own_memory_map(ruleset: &OwnedFd) -> io::Result<()> {
    #[repr(C, packed)]
    struct Rule {
        rights: u64,
        file: libc::c_int,
    }
    let file = rustix::fs::open(OWN_MEMORY_MAP, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let rule = Rule { rights: AccessFs::ReadFile as u64, file: file.as_raw_fd() };
    // SAFETY: the rule has the kernel's layout and outlives the call.
    match unsafe {
        libc::syscall(libc::SYS_landlock_add_rule, ruleset.as_raw_fd(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
