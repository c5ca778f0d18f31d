//! What own code may read and run on the machine, beyond what a record may.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::python::Interpreter;
use crate::sandbox::variables::search_path;

/// Programs and their data. `/usr` is not open as a whole, since containers keep projects in `/usr/src`.
#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec", "/usr/share", "/usr/include", "/usr/local/bin",
    "/usr/local/sbin", "/usr/local/libexec", "/usr/local/share", "/usr/local/include", "/nix/store",
];
/// Users, names and the settings of common programs.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/host.conf", "/etc/hostname",
    "/etc/resolv.conf", "/etc/gai.conf", "/etc/networks", "/etc/timezone", "/etc/locale.conf", "/etc/default/locale",
    "/etc/shells", "/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/bashrc", "/etc/inputrc",
    "/etc/gitconfig", "/etc/gitattributes", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/ld.so.preload", "/etc/fonts",
    "/var/cache/fontconfig", "/etc/matplotlibrc", "/etc/magic", "/etc/ssl/cert.pem", "/etc/pki/tls/certs",
    "/etc/debian_version", "/etc/lsb-release", "/etc/redhat-release", "/etc/alpine-release", "/etc/selinux/config",
];
/// What libraries read about the machine.
#[rustfmt::skip]
const MACHINE: &[&str] = &[
    "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/vmstat", "/proc/loadavg", "/proc/uptime", "/proc/version",
    "/proc/filesystems", "/proc/cgroups", "/proc/swaps", "/proc/sys/vm", "/proc/sys/fs", "/proc/sys/crypto",
    "/proc/sys/kernel/osrelease", "/proc/sys/kernel/ostype", "/proc/sys/kernel/pid_max", "/proc/sys/kernel/random",
    "/proc/sys/kernel/ngroups_max", "/proc/sys/kernel/threads-max", "/proc/sys/kernel/cap_last_cap",
    "/proc/sys/net/core/somaxconn", "/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm",
    "/sys/fs/cgroup",
];
/// These variables name public certificates.
const CERTIFICATES: &[&str] = &["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
/// A run has no controlling terminal unless it opens one, so `/dev/tty` is never the user's.
pub const WRITABLE_DEVICES: &[&str] = &["/dev/tty", "/dev/zero", "/dev/full"];

/// Some of them may not exist.
pub fn for_own_code(python: &Interpreter) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = [PROGRAMS, SETTINGS, MACHINE].concat().into_iter().map(PathBuf::from).collect();
    paths.extend(CERTIFICATES.iter().filter_map(std::env::var_os).map(PathBuf::from));
    let program = python.program().canonicalize().unwrap_or_default();
    for prefix in [Some(&*python.prefix), program.ancestors().nth(2)].into_iter().flatten() {
        // A prefix such as `~/.local` keeps other programs' private data in `share`.
        paths.extend(["bin", "include", "libexec"].map(|name| prefix.join(name)));
    }
    if python.is_environment {
        paths.extend(["etc", "share", "src", "ssl"].map(|name| python.prefix.join(name)));
    }
    paths.extend(search_path().iter().filter(|folder| folder.is_absolute()).flat_map(|folder| programs_in(folder)));
    paths
}

/// A folder on `PATH` may be a home folder, so it is opened whole only if its name says that it is for programs.
fn programs_in(folder: &Path) -> Vec<PathBuf> {
    if ["bin", "sbin"].iter().any(|name| folder.ends_with(name)) {
        return vec![folder.to_owned()];
    }
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let visible = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    visible.map(|entry| entry.path()).filter(is_program).collect()
}
