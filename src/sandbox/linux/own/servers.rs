//! Tells who would receive what is sent to a loopback port or an abstract name: the run itself, another, or nobody.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use libc::c_int;
use rustix::io::Result;
use rustix::net::{SocketType, sockopt};

use super::address::{Address, RawAddress};
use crate::sandbox::os::procfs;

/// The state of a listening socket in `/proc/net/tcp`.
const LISTENING: &str = "0A";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Protocol {
    Tcp,
    Udp,
}

impl Protocol {
    pub fn of(socket: &OwnedFd) -> Result<Self> {
        Ok(if sockopt::socket_type(socket)? == SocketType::DGRAM { Self::Udp } else { Self::Tcp })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Run,
    Other,
    Nobody,
}

/// A thread, and its number for a socket.
pub type Holder = (u32, c_int);

#[derive(Default)]
pub struct Servers {
    /// Of each socket that the run has made receive at an address.
    inodes: HashSet<u64>,
    /// The latest on each port. The system's tables are slow to read, and are not needed while it is still open.
    by_port: HashMap<(Protocol, u16), (IpAddr, Holder, u64)>,
    /// Each type of socket has abstract names of its own.
    by_name: HashMap<(SocketType, Vec<u8>), u64>,
}

impl Servers {
    /// Records a socket that listens, or a datagram socket that is bound.
    pub fn add(&mut self, socket: &OwnedFd, holder: Holder) -> Result<()> {
        let inode = rustix::fs::fstat(socket)?.st_ino;
        match RawAddress::of_socket(socket)?.parse() {
            Address::Internet(at) => {
                _ = self.by_port.insert((Protocol::of(socket)?, at.port()), (at.ip(), holder, inode))
            }
            Address::Abstract(name) => _ = self.by_name.insert((sockopt::socket_type(socket)?, name.to_owned()), inode),
            _ => return Ok(()),
        }
        self.inodes.insert(inode);
        Ok(())
    }

    pub fn owner_of_port(&self, protocol: Protocol, to: SocketAddr) -> Owner {
        if let Some(&(ip, (thread, number), inode)) = self.by_port.get(&(protocol, to.port()))
            && (ip == to.ip() || ip.is_unspecified() && ip.is_ipv4() == to.is_ipv4())
            && procfs::socket_at(thread, number) == Some(inode)
        {
            return Owner::Run;
        }
        let tables = if protocol == Protocol::Tcp { ["tcp", "tcp6"] } else { ["udp", "udp6"] };
        // `::` may receive IPv4 too, but only what no IPv4 socket takes.
        let receives = |ip: IpAddr| {
            ip == to.ip() || to.ip().is_unspecified() || ip.is_unspecified() && (ip.is_ipv6() || to.is_ipv4())
        };
        let mut owner = Owner::Nobody;
        for table in tables {
            let rows = rows(table).map_while(|row| receiver_in(&row, protocol));
            for (_, inode) in rows.filter(|(at, _)| at.port() == to.port() && receives(at.ip())) {
                if !self.inodes.contains(&inode) {
                    return Owner::Other;
                }
                owner = Owner::Run;
            }
        }
        owner
    }

    pub fn owner_of_name(&self, kind: SocketType, name: &[u8]) -> Owner {
        let shown = format!(" @{}", String::from_utf8_lossy(name).replace('\0', "@"));
        let ours = self.by_name.get(&(kind, name.to_owned())).map(u64::to_string);
        let kind = format!("{:04X}", kind.as_raw());
        let mut owner = Owner::Nobody;
        for row in rows("unix").filter(|row| row.ends_with(&shown) && row.split_whitespace().nth(4) == Some(&kind)) {
            if row.split_whitespace().nth(6) == ours.as_deref() {
                return Owner::Run;
            }
            // An accepted connection shows its listener's name, also after that has closed.
            owner = if ours.is_some() { Owner::Nobody } else { Owner::Other };
        }
        owner
    }
}

fn rows(table: &str) -> impl Iterator<Item = String> + use<> {
    let lines = File::open(format!("/proc/net/{table}")).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(std::io::Result::ok).skip(1).map(|line| String::from_utf8_lossy(&line).into_owned())
}

/// The local address and the inode in one row. The TCP table begins with its listeners, and this gives `None` after them.
fn receiver_in(row: &str, protocol: Protocol) -> Option<(SocketAddr, u64)> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    let [_, local, _, state, _, _, _, _, _, inode, ..] = fields[..] else { return None };
    let (ip, port) = local.split_once(':').filter(|_| protocol == Protocol::Udp || state == LISTENING)?;
    // The address is printed as 32-bit numbers in the machine's byte order.
    let words = hex::decode(ip).ok()?;
    let bytes: Vec<u8> = words.as_chunks().0.iter().flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()).collect();
    let ip =
        <[u8; 4]>::try_from(&*bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
    Some((SocketAddr::new(ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?), inode.parse().ok()?))
}
