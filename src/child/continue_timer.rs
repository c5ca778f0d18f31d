//! A timer with which a process that may get stopped arranges for its own SIGCONT.

use std::ptr::null_mut;

use libc::{c_int, itimerspec, sigevent};

const DELAY_NANOSECONDS: libc::c_long = 250_000_000;

/// Dropping it cancels the timer. It makes only raw system calls, so it is safe between `fork` and `exec`.
pub struct ContinueTimer(c_int);

impl ContinueTimer {
    /// `None` if the host allows the process no timer.
    pub fn start() -> Option<Self> {
        // SAFETY: all zeros is a valid value of both structures, and each call gets pointers of the types it expects.
        unsafe {
            let (mut event, mut delay, mut id): (sigevent, itimerspec, c_int) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGCONT);
            delay.it_value.tv_nsec = DELAY_NANOSECONDS;
            if libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw const event, &raw mut id) != 0 {
                return None;
            }
            libc::syscall(libc::SYS_timer_settime, id, 0, &raw const delay, null_mut::<itimerspec>());
            Some(Self(id))
        }
    }
}

impl Drop for ContinueTimer {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use rustix::process::{Signal, getpid, kill_process};

    use super::*;

    #[test]
    fn a_child_that_is_stopped_before_its_exec_still_starts() {
        let stop = || {
            let _timer = ContinueTimer::start();
            Ok(kill_process(getpid(), Signal::STOP)?)
        };
        let mut command = Command::new("true");
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(stop) };
        assert!(command.status().unwrap().success());
    }
}
