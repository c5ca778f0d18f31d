//! The kernel's side of supervision: receiving a stopped system call and answering it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const TURNS_BETWEEN_YIELDS: u32 = 32;

pub type Notification = libc::seccomp_notif;

pub enum Reply {
    /// The kernel makes the script's call, still under Landlock. The script can change its memory
    /// in between, so this must never rest on anything read from there.
    Continue,
    /// The call is not made, and returns this.
    Finished(Result<(), Errno>),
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
}

/// Sends a listener from the forked child. Does not allocate.
pub fn send(channel: &UnixStream, listener: &OwnedFd) -> io::Result<()> {
    let descriptors = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(channel, &[IoSlice::new(b"L")], &mut control, SendFlags::empty())?;
    Ok(())
}

pub struct Listener {
    descriptor: AsyncFd<OwnedFd>,
    turns: u32,
}

impl Listener {
    /// The child has executed Python by now, so the message is waiting.
    pub fn receive(channel: &UnixStream) -> io::Result<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        let descriptor = descriptor.ok_or_else(|| io::Error::other("the child sent no seccomp listener"))?;
        // SAFETY: an `OwnedFd` stays open and the same for as long as its owner lives.
        let descriptor = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?;
        Ok(Self { descriptor, turns: 0 })
    }

    /// Never returns once the script has ended. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Notification> {
        loop {
            // A script that makes such calls without pause must not keep its deadline from firing.
            // Spending the task's budget would not do: a timer does not fire on an empty one.
            self.turns = self.turns.wrapping_add(1);
            if self.turns.is_multiple_of(TURNS_BETWEEN_YIELDS) {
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
                received => return received.map(|()| request),
            }
        }
    }

    pub fn reply(&self, request: &Notification, reply: Reply) {
        let (error, flags) = match reply {
            Reply::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Finished(result) => (result.map_or_else(|errno| -errno.raw_os_error(), |()| 0), 0),
        };
        let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error, flags };
        // A failure means that the caller is gone.
        let _ = control(self.descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    pub fn ticket(&self, request: &Notification) -> Ticket {
        Ticket { listener: self.descriptor.as_raw_fd(), id: request.id }
    }
}

fn control<T>(listener: RawFd, operation: libc::Ioctl, argument: &mut T) -> io::Result<()> {
    loop {
        // SAFETY: each caller passes the structure that its operation is defined with.
        if unsafe { libc::ioctl(listener, operation, std::ptr::from_mut(argument)) } != -1 {
            return Ok(());
        }
        let error = io::Error::last_os_error();
        // Receiving again could block, since the call may be gone by now.
        if error.kind() != io::ErrorKind::Interrupted || operation == libc::SECCOMP_IOCTL_NOTIF_RECV {
            return Err(error);
        }
    }
}
