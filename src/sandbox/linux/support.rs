//! What this kernel offers.

use std::io;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result, bail};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

use super::filter::Filter;

const CAP_VARIABLE: &str = "FAILMAP_LANDLOCK_ABI";
/// Later versions add only what the allowlist refuses anyway.
const NEWEST_USED: i32 = 6;
const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy)]
pub struct Support {
    kernel_abi: i32,
    /// The Landlock version in use.
    pub(super) abi: i32,
    listener: bool,
}

impl Support {
    /// Fails with the cause if scripts cannot be confined here.
    pub fn detect() -> Result<Self> {
        // SAFETY: with this flag the call takes no attributes and only returns a number.
        let answer = unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, LANDLOCK_CREATE_RULESET_VERSION)
        };
        if answer < 1 {
            match io::Error::last_os_error() {
                error if error.raw_os_error() == Some(libc::EOPNOTSUPP) => {
                    bail!("Landlock is turned off in this kernel: add `landlock` to the `lsm=` boot parameter")
                }
                error if error.raw_os_error() == Some(libc::ENOSYS) => bail!(
                    "Linux {} here has no Landlock. It came with 5.13, but gVisor and RHEL before 9.6 may lack it \
                     whatever version they report: use another container runtime or a newer kernel",
                    release()
                ),
                error => bail!(
                    "Landlock is blocked ({error}): allow the landlock_* calls in the container's seccomp profile"
                ),
            }
        }
        let cap = match std::env::var_os(CAP_VARIABLE).filter(|cap| !cap.is_empty()) {
            None => u16::MAX,
            Some(cap) => cap.to_string_lossy().parse().with_context(|| format!("{CAP_VARIABLE} is not a number"))?,
        };
        if cap == 0 {
            bail!("Landlock is turned off by {CAP_VARIABLE}=0");
        }
        let kernel_abi = answer as i32;
        Ok(Self { kernel_abi, abi: kernel_abi.min(cap.into()).min(NEWEST_USED), listener: can_listen()? })
    }

    pub fn describe(&self) -> String {
        let listener =
            if self.listener { "with a listener" } else { "without a listener (chmod and utime are refused)" };
        let duplicates = if can_duplicate_descriptors() {
            ""
        } else {
            ", no pidfd_getfd (your own code gets no Unix datagram sockets)"
        };
        let release = release();
        format!(
            "Linux {release}, Landlock ABI {} (using {}), seccomp {listener}{duplicates}",
            self.kernel_abi, self.abi
        )
    }

    /// A process has one listener at most, and some container runtimes have taken it.
    pub fn has_listener(&self) -> bool {
        self.listener
    }

    /// Below version 2, Landlock refuses every rename or link into another directory.
    pub(super) fn covers_moves(&self) -> bool {
        self.abi >= 2
    }

    pub(super) fn covers_truncation(&self) -> bool {
        self.abi >= 3
    }
}

/// Whether failmap may take duplicates of its children's descriptors. Docker refuses that by default.
pub fn can_duplicate_descriptors() -> bool {
    let own = pidfd_open(getpid(), PidfdFlags::empty());
    own.and_then(|own| pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty())).is_ok()
}

fn release() -> String {
    rustix::system::uname().release().to_string_lossy().into_owned()
}

/// Tries a harmless filter on a thread of its own, which takes the filter with it when it ends.
fn can_listen() -> Result<bool> {
    let attempt = std::thread::Builder::new().spawn(|| {
        rustix::thread::set_no_new_privs(true)?;
        let filter = Filter::allow_all();
        filter.install(true).map(|_| true).or_else(|_| filter.install(false).map(|_| false))
    })?;
    attempt.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())).context("seccomp filters are not available")
}
