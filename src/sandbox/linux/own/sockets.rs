//! Calls of own code on sockets. It may reach those that the run itself opened, and the allowed ports on loopback.
//!
//! failmap makes each Internet socket and ties it to the loopback device, which takes a privilege to undo. Whatever
//! address it binds, no other machine can reach it. An address lies in memory that the caller could change after a
//! check, so failmap copies it, checks the copy, and makes the call itself on a duplicate of the socket.

use std::net::SocketAddr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use libc::*;
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::net::sockopt;

use super::address::{Address, RawAddress, checked};
use super::duplicates::Duplicates;
use super::message::Message;
use super::ports::Ports;
use super::request::Request;
use super::servers::{Owner, Protocol, Servers};
use crate::sandbox::os::allowlist::SOCKET_KIND;
use crate::sandbox::os::layout::Layout;
use crate::sandbox::os::listener::Reply;
use crate::sandbox::os::process_tree::ProcessTree;
use crate::sandbox::os::procfs;
use crate::sandbox::os::target::Pinned;
use crate::sandbox::{BlockedCall, Endpoint, FileOperation, Refusal};

const LOOPBACK_DEVICE: &[u8] = b"lo\0";

pub struct Sockets {
    layout: Arc<Layout>,
    allowed_ports: Vec<u16>,
    duplicates: Duplicates,
    servers: Servers,
    ports: Ports,
}

/// What is at an address that own code may use.
enum Destination {
    /// With the socket file that the address leads to, which has to stay open.
    Reachable(RawAddress, Option<Pinned>),
    /// A loopback port on which nothing receives.
    Vacant(RawAddress),
}

impl Sockets {
    pub fn new(layout: Arc<Layout>, tree: ProcessTree, allowed_ports: Vec<u16>) -> Self {
        let duplicates = Duplicates::new(tree);
        Self { layout, allowed_ports, duplicates, servers: Servers::default(), ports: Ports::default() }
    }

    /// `None` if the call is of another kind.
    #[allow(non_upper_case_globals, reason = "libc's names")]
    pub fn decide(&mut self, request: &mut Request) -> Option<Reply> {
        let reply = match request.number {
            SYS_socket => self.create(request),
            SYS_socketpair if request.int(0) == AF_UNIX && self.allows_local(request.int(1)) => Ok(Reply::Continue),
            SYS_socketpair => Ok(request.refuse(Refusal::Call(BlockedCall::OpenUnusualSocket))),
            SYS_bind => self.bind(request),
            SYS_listen => self.listen(request),
            SYS_connect => self.connect(request),
            SYS_sendto | SYS_sendmsg => self.send(request),
            _ => return None,
        };
        Some(reply.unwrap_or_else(|errno| Reply::Finished(Err(errno))))
    }

    /// A Unix datagram socket can send to any path, so it needs a host on which failmap can make every `sendmsg`.
    fn allows_local(&self, kind: c_int) -> bool {
        matches!(kind & SOCKET_KIND, SOCK_STREAM | SOCK_SEQPACKET) || self.duplicates.reaches_all()
    }

    fn create(&mut self, request: &mut Request) -> Result<Reply> {
        let [domain, kind, protocol] = [0, 1, 2].map(|index| request.int(index));
        let is_internet = match (domain, kind & SOCKET_KIND, protocol) {
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | IPPROTO_TCP) | (AF_INET | AF_INET6, SOCK_DGRAM, 0 | IPPROTO_UDP) => {
                true
            }
            (AF_UNIX, ..) if self.allows_local(kind) => false,
            (AF_NETLINK, _, NETLINK_ROUTE) => false,
            _ => return Ok(request.refuse(Refusal::Call(BlockedCall::OpenUnusualSocket))),
        };
        if !is_internet && self.duplicates.reaches_all() {
            return Ok(Reply::Continue);
        }
        // SAFETY: the first call returns a new descriptor, and the second reads only the name.
        let socket = unsafe {
            let socket =
                OwnedFd::from_raw_fd(checked(socket(domain, kind | SOCK_CLOEXEC, protocol) as isize)? as c_int);
            if is_internet {
                let (name, length) = (LOOPBACK_DEVICE.as_ptr().cast(), LOOPBACK_DEVICE.len() as socklen_t);
                checked(setsockopt(socket.as_raw_fd(), SOL_SOCKET, SO_BINDTODEVICE, name, length) as isize)?;
            }
            socket
        };
        self.duplicates.keep(&socket)?;
        Ok(Reply::opened(Ok(socket), if kind & SOCK_CLOEXEC == 0 { OFlags::empty() } else { OFlags::CLOEXEC }))
    }

    fn bind(&mut self, request: &mut Request) -> Result<Reply> {
        let address = RawAddress::read(request.caller, request.arguments[1], request.int(2))?;
        self.duplicates.release_closed();
        let socket = self.duplicates.get(request.caller, request.int(0))?;
        let domain = c_int::from(sockopt::socket_domain(&socket)?.as_raw());
        match address.parse() {
            // Landlock decides where a socket file may be made.
            Address::Path(path) if domain == AF_UNIX => {
                let target = request.caller.named(path);
                let (folder, name) = target.pin_parent()?;
                if !self.layout.is_writable(&folder.location) {
                    let file = self.layout.original(&folder.location.join(name));
                    request.refusal = Some(Refusal::File(FileOperation::Create, file));
                }
                return Ok(Reply::Continue);
            }
            Address::Netlink if domain == AF_NETLINK => return Ok(Reply::Continue),
            // Such an address names a device. The kernel ties the socket to that one, even if the call then fails.
            Address::Internet(SocketAddr::V6(at)) if at.ip().is_unicast_link_local() || at.ip().is_multicast() => {
                return Ok(request.refuse(Refusal::Call(BlockedCall::ServeNetwork)));
            }
            Address::Internet(wanted) => self.bind_port(request, &socket, address, wanted)?,
            _ => _ = address.bind(&socket)?,
        }
        self.record_if_datagram(request, &socket)?;
        Ok(Reply::Finished(Ok(())))
    }

    fn bind_port(
        &mut self,
        request: &mut Request,
        socket: &OwnedFd,
        address: RawAddress,
        wanted: SocketAddr,
    ) -> Result<()> {
        let (protocol, port) = (Protocol::of(socket)?, self.ports.claim(wanted.port()));
        // These options would let it share a port with another program, and take what is meant for that.
        let may_share =
            sockopt::socket_reuseport(socket)? || protocol == Protocol::Udp && sockopt::socket_reuseaddr(socket)?;
        let is_taken = may_share
            && port != 0
            && self.servers.owner_of_port(protocol, SocketAddr::new(wanted.ip(), port)) == Owner::Other;
        if protocol == Protocol::Tcp && self.ports.take_over(port) {
            sockopt::set_socket_reuseaddr(socket, true)?;
        }
        let bound = if is_taken { Err(Errno::ADDRINUSE) } else { address.with_port(port).bind(socket) };
        if bound.is_err() && self.servers.owner_of_port(protocol, wanted) == Owner::Other {
            self.ports.give_up(port);
        }
        bound?;
        if port != wanted.port() {
            self.ports.substitute(wanted.port(), local_port(socket)?.unwrap_or(port));
            request.refusal = Some(Refusal::BusyPort(wanted.port()));
        }
        Ok(())
    }

    fn listen(&mut self, request: &Request) -> Result<Reply> {
        // Listening reaches nothing, so the kernel may have a call that failmap cannot make.
        let Ok(socket) = self.duplicates.get(request.caller, request.int(0)) else { return Ok(Reply::Continue) };
        rustix::net::listen(&socket, request.int(1))?;
        // Its connections inherit this. Without it they would keep the next run from the port for a minute.
        if local_port(&socket)?.is_some_and(|port| self.ports.is_claimed(port)) {
            sockopt::set_socket_reuseaddr(&socket, true)?;
        }
        self.servers.add(&socket, (request.caller.thread, request.int(0)))?;
        self.duplicates.release(&socket);
        Ok(Reply::Finished(Ok(())))
    }

    fn connect(&mut self, request: &mut Request) -> Result<Reply> {
        let socket = self.duplicates.get(request.caller, request.int(0))?;
        let address = RawAddress::read(request.caller, request.arguments[1], request.int(2))?;
        let is_stream = Protocol::of(&socket)? == Protocol::Tcp;
        let destination = match address.parse() {
            Address::Unspecified => Destination::Reachable(address, None),
            _ => self.destination(request, &socket, address)?,
        };
        if is_stream && matches!(destination, Destination::Reachable(..)) {
            self.duplicates.release(&socket);
        }
        let (address, file) = match destination {
            Destination::Reachable(address, file) => (address, file),
            // Nothing can listen on port 0, so the kernel fails the call in its usual way, whoever takes the port now.
            Destination::Vacant(address) if is_stream => (address.with_port(0), None),
            Destination::Vacant(address) => (address, None),
        };
        Ok(Reply::Later(Box::new(move || {
            let _open = file;
            address.connect(&socket)
        })))
    }

    fn send(&mut self, request: &mut Request) -> Result<Reply> {
        let (caller, is_sendto) = (request.caller, request.number == SYS_sendto);
        if request.int(if is_sendto { 3 } else { 2 }) & MSG_FASTOPEN != 0 {
            return Err(Errno::OPNOTSUPP);
        }
        let socket = match self.duplicates.get(caller, request.int(0)) {
            // It is a stream, which takes no address.
            Err(Errno::ISCONN) if procfs::is_stream(caller.thread, request.int(0)) => {
                return Ok(Reply::Continue);
            }
            socket => socket?,
        };
        let duplicate = |number| self.duplicates.get(caller, number);
        let mut message =
            match if is_sendto { Message::of_sendto(request) } else { Message::of_sendmsg(request, duplicate) } {
                Err(Errno::PERM) => return Ok(request.refuse(Refusal::Call(BlockedCall::UnusualDescriptorRequest))),
                message => message?,
            };
        let mut file = None;
        if !message.address.bytes().is_empty() {
            match self.destination(request, &socket, std::mem::take(&mut message.address))? {
                Destination::Reachable(address, pinned) => (message.address, file) = (address, pinned),
                Destination::Vacant(_) => return Ok(Reply::Value(message.data.len())),
            }
        }
        Ok(Reply::Later(Box::new(move || {
            let _open = file;
            message.send(&socket)
        })))
    }

    /// Fails, and records the refusal if it is one, unless own code may send to `address`.
    fn destination(&mut self, request: &mut Request, socket: &OwnedFd, address: RawAddress) -> Result<Destination> {
        let address = address.wildcard_as_loopback();
        let refused = match address.parse() {
            Address::Internet(to) if to.ip().is_loopback() => {
                self.bind_for_replies(request, socket)?;
                let port = self.ports.actual(to.port());
                if self.allowed_ports.contains(&port) {
                    return Ok(Destination::Reachable(address.with_port(port), None));
                }
                match self.servers.owner_of_port(Protocol::of(socket)?, SocketAddr::new(to.ip(), port)) {
                    Owner::Run => return Ok(Destination::Reachable(address.with_port(port), None)),
                    Owner::Nobody => return Ok(Destination::Vacant(address.with_port(port))),
                    Owner::Other if self.ports.is_of_another_run(port) => {
                        return Ok(Destination::Vacant(address.with_port(0)));
                    }
                    Owner::Other => Endpoint::Internet(to),
                }
            }
            Address::Internet(to) => Endpoint::Internet(to),
            Address::Path(path) => {
                let file = request.caller.named(path).find()?;
                if self.layout.is_writable(&file.location) {
                    return Ok(Destination::Reachable(RawAddress::of_path(&file.path()), Some(file)));
                }
                Endpoint::Path(self.layout.original(&file.location))
            }
            Address::Abstract(name) => match self.servers.owner_of_name(sockopt::socket_type(socket)?, name) {
                Owner::Run => return Ok(Destination::Reachable(address, None)),
                Owner::Nobody => return Err(Errno::CONNREFUSED),
                Owner::Other => Endpoint::Abstract(String::from_utf8_lossy(name).into_owned()),
            },
            Address::Netlink if sockopt::socket_domain(socket)?.as_raw() == AF_NETLINK as u16 => {
                return Ok(Destination::Reachable(address, None));
            }
            Address::Netlink | Address::Unspecified | Address::Other => return Err(Errno::AFNOSUPPORT),
        };
        request.refusal = Some(Refusal::Connect(refused));
        Err(Errno::PERM)
    }

    /// The kernel would give a UDP socket its port unseen, and the run's own server could then not answer it.
    fn bind_for_replies(&mut self, request: &Request, socket: &OwnedFd) -> Result<()> {
        if Protocol::of(socket)? == Protocol::Udp && local_port(socket)? == Some(0) {
            RawAddress::of_socket(socket)?.bind(socket)?;
            self.record_if_datagram(request, socket)?;
        }
        Ok(())
    }

    fn record_if_datagram(&mut self, request: &Request, socket: &OwnedFd) -> Result<()> {
        match Protocol::of(socket)? {
            Protocol::Udp => self.servers.add(socket, (request.caller.thread, request.int(0))),
            Protocol::Tcp => Ok(()),
        }
    }
}

fn local_port(socket: &OwnedFd) -> Result<Option<u16>> {
    Ok(match RawAddress::of_socket(socket)?.parse() {
        Address::Internet(local) => Some(local.port()),
        _ => None,
    })
}
