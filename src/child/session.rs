//! Detaches a child from failmap's terminal and process group.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Gives the child a session of its own: it has no terminal, and its process group can be killed as a whole.
pub fn start_in_own_session(command: &mut Command) {
    let detach = || {
        // A stop that is sent to failmap's group can reach the child just before it leaves, and the group's SIGCONT
        // then misses it. failmap would wait for its `exec` forever, so a timer continues it.
        #[cfg(target_os = "linux")]
        let _timer = super::continue_timer::ContinueTimer::start();
        Ok(rustix::process::setsid().map(drop)?)
    };
    // SAFETY: the closure only makes system calls; it takes no lock and does not allocate.
    unsafe { command.pre_exec(detach) };
}
