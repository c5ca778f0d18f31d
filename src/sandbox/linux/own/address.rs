//! A socket address that has been copied out of the caller's memory, so that the one checked is the one used.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, AF_UNSPEC, c_int, sockaddr, socklen_t};
use rustix::io::{Errno, Result};

use crate::sandbox::os::target::Caller;

/// In the kernel's layout.
#[derive(Default)]
pub struct RawAddress(Vec<u8>);

pub enum Address<'a> {
    /// An IPv4 address is never in its IPv6 form.
    Internet(SocketAddr),
    Path(&'a Path),
    Abstract(&'a [u8]),
    /// The kernel, which tells about the network interfaces.
    Netlink,
    /// Connecting to it undoes a connection.
    Unspecified,
    Other,
}

impl RawAddress {
    pub fn read(caller: Caller, address: u64, length: c_int) -> Result<Self> {
        let length = usize::try_from(length).ok().filter(|length| *length <= size_of::<libc::sockaddr_storage>());
        caller.read_exactly(address, length.ok_or(Errno::INVAL)?).map(Self)
    }

    pub fn of_path(path: &str) -> Self {
        Self([&(AF_UNIX as u16).to_ne_bytes(), path.as_bytes()].concat())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn parse(&self) -> Address<'_> {
        let Some((family, rest)) = self.0.split_first_chunk() else { return Address::Other };
        let internet = |ip: Option<IpAddr>| match ip.zip(rest.first_chunk()) {
            Some((ip, port)) => Address::Internet(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(*port))),
            None => Address::Other,
        };
        match (c_int::from(u16::from_ne_bytes(*family)), rest) {
            (AF_INET, _) => internet(rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|ip| IpAddr::from(*ip))),
            (AF_INET6, _) => internet(rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|ip| IpAddr::from(*ip))),
            (AF_UNIX, [0, name @ ..]) => Address::Abstract(name),
            (AF_UNIX, [_, ..]) => {
                Address::Path(Path::new(OsStr::from_bytes(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])))
            }
            (AF_NETLINK, _) => Address::Netlink,
            (AF_UNSPEC, _) => Address::Unspecified,
            _ => Address::Other,
        }
    }

    /// Only for an Internet address.
    pub fn with_port(mut self, port: u16) -> Self {
        self.0[2..4].copy_from_slice(&port.to_be_bytes());
        self
    }

    /// The kernel would read a wildcard as the address that the socket is bound to.
    pub fn wildcard_as_loopback(mut self) -> Self {
        let Address::Internet(to) = self.parse() else { return self };
        let end = if self.0.starts_with(&(AF_INET as u16).to_ne_bytes()) { 8 } else { 24 };
        match to.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => self.0[end - 4..end].copy_from_slice(&Ipv4Addr::LOCALHOST.octets()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => self.0[8..end].copy_from_slice(&Ipv6Addr::LOCALHOST.octets()),
            _ => {}
        }
        self
    }

    pub fn of_socket(socket: &OwnedFd) -> Result<Self> {
        let mut bytes = vec![0; size_of::<libc::sockaddr_storage>()];
        let mut length = bytes.len() as socklen_t;
        // SAFETY: the kernel writes at most `length` bytes.
        checked(unsafe { libc::getsockname(socket.as_raw_fd(), bytes.as_mut_ptr().cast(), &mut length) } as isize)?;
        bytes.truncate(length as usize);
        Ok(Self(bytes))
    }

    pub fn bind(&self, socket: &OwnedFd) -> Result<usize> {
        self.call(libc::bind, socket)
    }

    pub fn connect(&self, socket: &OwnedFd) -> Result<usize> {
        self.call(libc::connect, socket)
    }

    fn call(
        &self,
        call: unsafe extern "C" fn(c_int, *const sockaddr, socklen_t) -> c_int,
        socket: &OwnedFd,
    ) -> Result<usize> {
        // SAFETY: both calls only read that many bytes, at any alignment.
        checked(unsafe { call(socket.as_raw_fd(), self.0.as_ptr().cast(), self.0.len() as socklen_t) } as isize)
    }
}

/// The result of a call to the C library that has just returned.
pub fn checked(result: isize) -> Result<usize> {
    usize::try_from(result).map_err(|_| Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}
