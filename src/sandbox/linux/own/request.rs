//! One stopped call of own code, and the refusal that it came to.

use rustix::io::Errno;

use crate::sandbox::Refusal;
use crate::sandbox::os::listener::Reply;
use crate::sandbox::os::target::Caller;

pub struct Request {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    pub caller: Caller,
    /// What the supervisor is to record, whether it or Landlock refuses the call.
    pub refusal: Option<Refusal>,
}

impl Request {
    /// An argument that the kernel takes as an `int`.
    pub fn int(&self, index: usize) -> libc::c_int {
        self.arguments[index] as libc::c_int
    }

    pub fn refuse(&mut self, refusal: Refusal) -> Reply {
        self.refusal = Some(refusal);
        Reply::Finished(Err(Errno::PERM))
    }
}
