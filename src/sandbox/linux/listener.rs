//! The kernel's side of supervision: receiving a stopped system call and answering it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Pid, getpid};
use rustix::thread::{CapabilitySet, CapabilitySets};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const CALLS_BETWEEN_YIELDS: u32 = 32;
const STACK_BYTES: usize = 128 << 10;
/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the script and failmap take turns on one processor, and wake no other.
const TAKE_TURNS: libc::c_ulong = 1;

pub type Notification = libc::seccomp_notif;

pub enum Reply {
    /// The kernel makes the script's call, still under Landlock. The script can change its memory
    /// in between, so this must never rest on anything read from there.
    Continue,
    /// The call is not made, and returns this.
    Finished(Result<(), Errno>),
    /// The call is not made, and returns this number.
    Value(usize),
    /// The call is not made, and returns a new descriptor for this file.
    Descriptor { file: OwnedFd, close_on_exec: bool },
    /// The call returns what this does. It may block, so it runs on a thread of its own, without privileges.
    Later(Box<dyn FnOnce() -> Result<usize, Errno> + Send>),
}

impl Reply {
    /// Answers an open call with `flags` that failmap has made.
    pub fn opened(file: Result<OwnedFd, Errno>, flags: OFlags) -> Self {
        match file {
            Ok(file) => Self::Descriptor { file, close_on_exec: flags.contains(OFlags::CLOEXEC) },
            Err(errno) => Self::Finished(Err(errno)),
        }
    }
}

/// Asks whether one call is still waiting for its answer. It must not outlive its listener.
#[derive(Clone, Copy)]
pub struct Ticket {
    listener: RawFd,
    id: u64,
}

impl Ticket {
    pub fn is_waiting(mut self) -> bool {
        control(self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut self.id).is_ok()
    }

    fn respond(self, result: Result<usize, Errno>, flags: u32) {
        let (val, error) = result.map_or_else(|errno| (0, -errno.raw_os_error()), |value| (value as i64, 0));
        let mut response = libc::seccomp_notif_resp { id: self.id, val, error, flags };
        // A failure means that the caller is gone.
        let _ = control(self.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn hand_over(self, file: &OwnedFd, close_on_exec: bool) {
        let newfd_flags = if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
        let add = |flags| {
            let mut order =
                libc::seccomp_notif_addfd { id: self.id, flags, srcfd: file.as_raw_fd() as u32, newfd: 0, newfd_flags };
            let added = control(self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut order);
            added.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
        };
        match add(libc::SECCOMP_ADDFD_FLAG_SEND as u32) {
            Ok(_) => {}
            // Before Linux 5.14, adding and answering are two steps.
            Err(Errno::INVAL) => self.respond(add(0), 0),
            Err(errno) => self.respond(Err(errno), 0),
        }
    }
}

/// Sends a listener and the process's id from the forked child. Does not allocate.
///
/// Nobody listens yet, so the call must pass the filter. `key`, in its spare arguments, lets it.
pub fn send(channel: &UnixStream, listener: &OwnedFd, key: [u64; 2]) -> io::Result<()> {
    #[repr(C)]
    struct Control {
        header: libc::cmsghdr,
        descriptor: RawFd,
    }
    let id = getpid().as_raw_pid().to_ne_bytes();
    let mut data = IoSlice::new(&id);
    // SAFETY: all zeros is valid for both structures, an `IoSlice` is an `iovec`, and all outlive the call.
    let sent = unsafe {
        let (mut control, mut message): (Control, libc::msghdr) = std::mem::zeroed();
        control.header.cmsg_len = libc::CMSG_LEN(size_of::<RawFd>() as u32) as _;
        (control.header.cmsg_level, control.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        control.descriptor = listener.as_raw_fd();
        (message.msg_iov, message.msg_iovlen) = ((&raw mut data).cast(), 1);
        (message.msg_control, message.msg_controllen) = ((&raw mut control).cast(), size_of::<Control>() as _);
        libc::syscall(libc::SYS_sendmsg, channel.as_raw_fd(), &message, 0usize, 0usize, key[0], key[1])
    };
    if sent < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub struct Listener {
    descriptor: AsyncFd<OwnedFd>,
    calls: u32,
}

impl Listener {
    /// The child has executed Python by now, so the message is waiting. Also returns the interpreter's id.
    pub fn receive(channel: &UnixStream) -> io::Result<(Self, Pid)> {
        let mut id = [0; 4];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut id)], &mut control, flags)?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        let sent = descriptor.zip(Pid::from_raw(i32::from_ne_bytes(id)));
        let (descriptor, pid) = sent.ok_or_else(|| io::Error::other("the child sent no seccomp listener"))?;
        // SAFETY: the request takes a number. It fails before Linux 6.6, which costs only time.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, TAKE_TURNS) };
        // SAFETY: an `OwnedFd` stays open and the same for as long as its owner lives.
        let descriptor = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?;
        Ok((Self { descriptor, calls: 0 }, pid))
    }

    /// Never returns once the script has ended. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Notification> {
        loop {
            // A script that makes such calls without pause must not keep its deadline from firing.
            // Spending the task's budget would not do: a timer does not fire on an empty one.
            self.calls = self.calls.wrapping_add(1);
            if self.calls.is_multiple_of(CALLS_BETWEEN_YIELDS) {
                tokio::task::yield_now().await;
            }
            let mut ready = self.descriptor.readable().await?;
            // Receiving blocks whatever the descriptor's flags, so ask first.
            let mut polled = [PollFd::new(&self.descriptor, PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, Some(&Timespec::default())))?;
            if polled[0].revents().contains(PollFlags::HUP) {
                return std::future::pending().await;
            }
            if !polled[0].revents().contains(PollFlags::IN) {
                ready.clear_ready();
                continue;
            }
            // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
            let mut request: Notification = unsafe { std::mem::zeroed() };
            match control(self.descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) {
                // A signal took the call back.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                received => return received.map(|_| request),
            }
        }
    }

    pub fn reply(&self, request: &Notification, reply: Reply) {
        let ticket = self.ticket(request);
        match reply {
            Reply::Continue => ticket.respond(Ok(0), libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Finished(result) => ticket.respond(result.map(|()| 0), 0),
            Reply::Value(value) => ticket.respond(Ok(value), 0),
            Reply::Descriptor { file, close_on_exec } => ticket.hand_over(&file, close_on_exec),
            Reply::Later(call) => {
                if self.reply_later(request.id, call).is_err() {
                    ticket.respond(Err(Errno::NOBUFS), 0);
                }
            }
        }
    }

    fn reply_later(&self, id: u64, call: impl FnOnce() -> Result<usize, Errno> + Send + 'static) -> io::Result<()> {
        let listener = self.descriptor.get_ref().try_clone()?;
        let answer = move || {
            let none = CapabilitySet::empty();
            let dropped = rustix::thread::set_capabilities(
                None,
                CapabilitySets { effective: none, permitted: none, inheritable: none },
            );
            Ticket { listener: listener.as_raw_fd(), id }.respond(dropped.and_then(|()| call()), 0);
        };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(answer).map(drop)
    }

    pub fn ticket(&self, request: &Notification) -> Ticket {
        Ticket { listener: self.descriptor.as_raw_fd(), id: request.id }
    }
}

fn control<T>(listener: RawFd, operation: libc::Ioctl, argument: &mut T) -> io::Result<usize> {
    loop {
        // SAFETY: each caller passes the structure that its operation is defined with.
        if let Ok(result) = usize::try_from(unsafe { libc::ioctl(listener, operation, std::ptr::from_mut(argument)) }) {
            return Ok(result);
        }
        let error = io::Error::last_os_error();
        // Receiving again could block, since the call may be gone by now.
        if error.kind() != io::ErrorKind::Interrupted || operation == libc::SECCOMP_IOCTL_NOTIF_RECV {
            return Err(error);
        }
    }
}
