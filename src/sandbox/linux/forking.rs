//! What a template has to be told in order to fork, and its children to confine themselves.

use anyhow::Result;

use super::allowlist::FORK_FLAGS;
use super::filter::Filter;
use super::rewind::worker_filter;

/// The arguments of the template: the numbers of `prctl`, `seccomp` and `clone`, the flags of a fork, and
/// two programs in hex, for a child that runs one script and for a worker. They are empty if unconfined.
pub fn child_setup(confined: bool) -> Result<String> {
    let template_only = [libc::SYS_clone, libc::SYS_prctl, libc::SYS_seccomp, libc::SYS_rt_sigtimedwait];
    // The template's filter stays in force, and it checks the architecture.
    let encode = |filter: Filter| {
        let filter = filter.preceded_by(&template_only.map(|call| (call, libc::SECCOMP_RET_KILL_PROCESS)));
        hex::encode(filter.to_bytes())
    };
    let programs = if confined { [Filter::allow_all(), worker_filter()?].map(encode) } else { Default::default() };
    Ok(format!("{} {} {} {FORK_FLAGS} {}", libc::SYS_prctl, libc::SYS_seccomp, libc::SYS_clone, programs.join(" ")))
}
