//! Compiles rules to a seccomp program, and installs it.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::Result;
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long};
use rustix::process::Pid;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule, sock_filter};

/// Stand-ins for the script's process id and its negation, replaced once the id is known.
pub const OWN_PID: u32 = 0x7EED_F00D;
pub const OWN_GROUP: u32 = 0x7EED_F00E;

const RETURN: u16 = (BPF_RET | BPF_K) as u16;
const IF_EQUAL: u16 = (BPF_JMP | BPF_JEQ | BPF_K) as u16;
const WAIT_KILLABLE_RECV: libc::c_ulong = 1 << 5;

/// One instruction. A test skips `if_true` or `if_false` instructions.
pub fn step(operation: u32, operand: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: operation as u16, jt: if_true, jf: if_false, k: operand }
}

#[derive(Clone)]
pub struct Filter(BpfProgram);

impl Filter {
    pub fn compile(allowed: BTreeMap<c_long, Vec<SeccompRule>>, otherwise: SeccompAction) -> Result<Self> {
        let architecture = std::env::consts::ARCH.try_into()?;
        Ok(Self(SeccompFilter::new(allowed, otherwise, SeccompAction::Allow, architecture)?.try_into()?))
    }

    /// seccompiler has no action for a listener, so the one for a tracer stands in for it until here.
    pub fn with_listener_for_tracer(mut self) -> Self {
        for step in self.0.iter_mut().filter(|step| (step.code, step.k) == (RETURN, libc::SECCOMP_RET_TRACE)) {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
        self
    }

    pub fn allow_all() -> Self {
        Self(vec![step(RETURN.into(), libc::SECCOMP_RET_ALLOW, 0, 0)])
    }

    /// Gives each of the calls its action before the program proper is consulted.
    pub fn preceded_by(self, actions: &[(c_long, u32)]) -> Self {
        let load_call_number = step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0);
        let tests = actions
            .iter()
            .flat_map(|&(call, action)| [step(IF_EQUAL.into(), call as u32, 0, 1), step(RETURN.into(), action, 0, 0)]);
        self.after(&[load_call_number].into_iter().chain(tests).collect::<Vec<_>>())
    }

    /// Consults the program only where `steps` have not decided.
    pub fn after(self, steps: &[sock_filter]) -> Self {
        Self([steps, &self.0].concat())
    }

    /// In the kernel's layout, for a process that installs it by itself.
    pub fn to_bytes(&self) -> Vec<u8> {
        let encode =
            |step: &sock_filter| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat();
        self.0.iter().flat_map(encode).collect()
    }

    /// Does not allocate, so a forked child can call it.
    pub fn bind_to(&mut self, pid: Pid) {
        for step in self.0.iter_mut().filter(|step| step.code == IF_EQUAL) {
            match step.k {
                OWN_PID => step.k = pid.as_raw_pid() as u32,
                OWN_GROUP => step.k = -pid.as_raw_pid() as u32,
                _ => {}
            }
        }
    }

    /// Applies it to the calling thread. Does not allocate.
    pub fn install(&self, with_listener: bool) -> io::Result<Option<OwnedFd>> {
        if !with_listener {
            return self.install_with(0).map(|_| None);
        }
        // A signal must not take back a call that failmap has begun to make. Linux 5.19 can see to that.
        let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let listener = self.install_with(listen | WAIT_KILLABLE_RECV).or_else(|_| self.install_with(listen))?;
        // SAFETY: with this flag the result is a new descriptor that nothing else owns.
        Ok(Some(unsafe { OwnedFd::from_raw_fd(listener) }))
    }

    fn install_with(&self, flags: libc::c_ulong) -> io::Result<i32> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut().cast() };
        // SAFETY: the program outlives the call, and seccompiler's steps have the kernel's layout.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result as i32),
        }
    }
}
