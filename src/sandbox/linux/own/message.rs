//! What a call to `sendto` or `sendmsg` would send, copied so that failmap can send it.

use std::io::IoSlice;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::c_int;
use rustix::io::{Errno, Result};

use super::address::{RawAddress, checked};
use super::request::Request;

/// Sending more is cut short, as a stream allows. No datagram is that large.
const MAX_BYTES: usize = 64 << 20;
const MAX_PARTS: u64 = 1024;
const MAX_CONTROL_BYTES: u64 = 64 << 10;
/// The size of `cmsghdr`: a length, a level and a kind.
const CONTROL_HEADER: usize = 16;

pub struct Message {
    /// Empty on a connected socket.
    pub address: RawAddress,
    pub data: Vec<u8>,
    pub flags: c_int,
    control: Vec<u8>,
    /// failmap's duplicates of the descriptors that are passed along. `control` holds their numbers.
    passed: Vec<OwnedFd>,
}

impl Message {
    pub fn of_sendto(request: &Request) -> Result<Self> {
        let [_, data, length, _, address, _] = request.arguments;
        Ok(Self {
            address: RawAddress::read(request.caller, address, request.int(5))?,
            data: request.caller.read_exactly(data, (length as usize).min(MAX_BYTES))?,
            flags: request.int(3),
            control: Vec::new(),
            passed: Vec::new(),
        })
    }

    /// `duplicate` gives failmap one of the caller's descriptors.
    pub fn of_sendmsg(request: &Request, duplicate: impl Fn(c_int) -> Result<OwnedFd>) -> Result<Self> {
        let caller = request.caller;
        let header = words(&caller.read_exactly(request.arguments[1], 6 * size_of::<u64>())?);
        let [address, address_length, parts, part_count, control, control_length] = header[..] else {
            return Err(Errno::FAULT);
        };
        if part_count > MAX_PARTS || control_length > MAX_CONTROL_BYTES {
            return Err(Errno::MSGSIZE);
        }
        let mut data = Vec::new();
        for part in words(&caller.read_exactly(parts, part_count as usize * size_of::<libc::iovec>())?).chunks(2) {
            data.extend(caller.read_exactly(part[0], (part[1] as usize).min(MAX_BYTES - data.len()))?);
        }
        let address = RawAddress::read(caller, address, if address == 0 { 0 } else { address_length as c_int })?;
        let control = caller.read_exactly(control, control_length as usize)?;
        let mut message = Self { address, data, flags: request.int(2), control, passed: Vec::new() };
        message.translate_control(duplicate)?;
        Ok(message)
    }

    /// Replaces the numbers of passed descriptors by failmap's own. Other control data could change a route.
    fn translate_control(&mut self, duplicate: impl Fn(c_int) -> Result<OwnedFd>) -> Result<()> {
        let mut start = 0;
        while let Some(header) = self.control.get(start..start + CONTROL_HEADER) {
            let length = words(header)[0] as usize;
            if header[8..] != [libc::SOL_SOCKET.to_ne_bytes(), libc::SCM_RIGHTS.to_ne_bytes()].concat() {
                return Err(Errno::PERM);
            }
            let body =
                self.control.get_mut(start + CONTROL_HEADER..start.saturating_add(length)).ok_or(Errno::INVAL)?;
            for number in body.as_chunks_mut().0 {
                let ours = duplicate(c_int::from_ne_bytes(*number))?;
                *number = ours.as_raw_fd().to_ne_bytes();
                self.passed.push(ours);
            }
            start += length.next_multiple_of(size_of::<u64>());
        }
        Ok(())
    }

    /// Blocks if the socket does.
    pub fn send(&self, socket: &OwnedFd) -> Result<usize> {
        let (address, mut part) = (self.address.bytes(), IoSlice::new(&self.data));
        // SAFETY: all zeros is a valid header, an `IoSlice` is an `iovec`, and the kernel only reads the buffers.
        checked(unsafe {
            let mut header: libc::msghdr = std::mem::zeroed();
            if !address.is_empty() {
                (header.msg_name, header.msg_namelen) = (address.as_ptr().cast_mut().cast(), address.len() as _);
            }
            (header.msg_iov, header.msg_iovlen) = ((&raw mut part).cast(), 1);
            (header.msg_control, header.msg_controllen) =
                (self.control.as_ptr().cast_mut().cast(), self.control.len() as _);
            libc::sendmsg(socket.as_raw_fd(), &header, (self.flags | libc::MSG_NOSIGNAL) & !libc::MSG_ZEROCOPY)
        })
    }
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect()
}
