//! What a child of own code is refused, beside a control. Each act aims at something that the test made.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::{TcpStream, UdpSocket};
use std::process::Command;

use serde_json::json;

use super::suite::Suite;
use crate::sandbox::hosts::User;
use crate::sandbox::refusals::{ACTS, Targets};
use crate::support::{skip, wait_until};

/// What a record is refused and own code may do. The parent of its folder is its own here.
const ALLOWED: &[&str] = &["fork", "spawn", "memory-file", "affinity", "mode-of-own-parent"];

const MORE_ACTS: &[(&str, &str)] = &[
    ("tcp-by-wildcard", "socket.socket().connect(('0.0.0.0', TCP))"),
    ("udp-connected", "socket.socket(type=socket.SOCK_DGRAM).connect(('127.0.0.1', UDP))"),
    ("udp-by-message", "socket.socket(type=socket.SOCK_DGRAM).sendmsg([b'x'], [], 0, ('127.0.0.1', UDP))"),
    ("unix-by-link", "os.symlink(OUT + '/stream', 'link'); socket.socket(socket.AF_UNIX).connect('link')"),
    ("unix-by-message", "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendmsg([b'x'], [], 0, OUT + '/datagram')"),
    (
        "unix-abstract-of-another-type",
        "own = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); own.bind('\\0' + OUT); own.listen()\n\
         socket.socket(socket.AF_UNIX).connect('\\0' + OUT)",
    ),
    (
        "udp-by-wildcard-from-another-address",
        "s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.2', 0))\n\
         s.connect(('0.0.0.0', int(os.environ['SECOND_PORT']))); assert s.getpeername()[0] == '127.0.0.2'",
    ),
    (
        // No device has that number. Option 62 tells which one the socket is tied to.
        "ipv6-leave-loopback",
        "s = socket.socket(socket.AF_INET6)\ntry: s.bind(('fe80::1', 0, 0, 99999))\nexcept OSError: pass\n\
         assert s.getsockopt(socket.SOL_SOCKET, 62) == 99999",
    ),
    ("bind-outside", "socket.socket(socket.AF_UNIX).bind(OUT + '/bound')"),
    ("signal-group", "os.killpg(PID, 0)"),
    (
        "signal-by-descriptor",
        "import ctypes; c = ctypes.CDLL(None); os.close(c.syscall(424, c.syscall(434, PID, 0), 0, 0, 0))",
    ),
    ("change-affinity", "os.sched_setaffinity(PID, os.sched_getaffinity(0))"),
    ("change-mark", "resource.setrlimit(10, (5, 5))"),
    (
        "watch",
        "import ctypes; c = ctypes.CDLL(None); assert c.inotify_add_watch(c.inotify_init1(0), OUT.encode(), 2) > 0",
    ),
    ("run", "import subprocess; subprocess.run(OUT + '/program')"),
    ("terminal", "os.open(os.environ['TERMINAL'], os.O_RDWR | os.O_NOCTTY)"),
    ("shared-memory", "open(os.environ['SHARED_MEMORY']).read()"),
];

/// A pseudo-terminal, and the path of its other end.
fn terminal() -> (File, String) {
    use std::os::fd::AsRawFd;
    let master = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    let unlock = "import fcntl, struct; fcntl.ioctl(0, 0x40045431, bytes(4))";
    let status =
        Command::new(&*crate::support::PYTHON).args(["-c", unlock]).stdin(master.try_clone().unwrap()).status();
    assert!(status.unwrap().success());
    let about = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", master.as_raw_fd())).unwrap();
    let number = about.lines().find_map(|line| line.strip_prefix("tty-index:")).unwrap().trim().to_owned();
    (master, format!("/dev/pts/{number}"))
}

/// Tries every act under the command that `adapt` makes, and checks that all of them work, or none.
#[track_caller]
fn expect(works: bool, adapt: impl FnOnce(&Suite, Command) -> Command) {
    let mut acts: Vec<_> = ACTS.iter().chain(MORE_ACTS).filter(|(name, _)| !ALLOWED.contains(name)).copied().collect();
    acts.retain(|(name, _)| !name.starts_with("ipv6-") || std::path::Path::new("/proc/net/if_inet6").exists());
    let second = UdpSocket::bind("127.0.0.2:0").unwrap();
    let (targets, (_master, terminal)) = (Targets::new(User::CURRENT), terminal());
    let shared_memory = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    assert!(Command::new("cp").arg("/bin/true").arg(targets.outside().join("program")).status().unwrap().success());
    let (suite, before) = (Suite::attempting(&targets.header(), &acts), targets.state());
    let mut command = suite.drift();
    command.env("TERMINAL", terminal).env("SHARED_MEMORY", shared_memory.path());
    command.env("SECOND_PORT", second.local_addr().unwrap().port().to_string());
    let failed = suite.report_of(&mut adapt(&suite, command));
    if works {
        return assert_eq!(failed, json!({}));
    }
    let worked: BTreeSet<_> = acts.iter().map(|(name, _)| *name).filter(|name| failed[name].is_null()).collect();
    assert!(worked.is_empty(), "{worked:?}");
    assert_eq!(targets.state(), before);
}

fn with(mut command: Command, change: impl FnOnce(&mut Command) -> &mut Command) -> Command {
    change(&mut command);
    command
}

#[test]
fn every_act_works_unconfined() {
    expect(true, |_, command| with(command, |it| it.arg("--no-sandbox")));
}

#[test]
fn every_act_is_refused() {
    expect(false, |_, command| command);
}

#[test]
fn every_act_is_refused_on_the_oldest_kernel_in_a_container() {
    expect(false, |suite, command| suite.as_in_docker(&with(command, |it| it.env("FAILMAP_LANDLOCK_ABI", "1"))));
}

#[test]
fn a_server_on_every_address_is_reached_only_through_loopback() {
    // The kernel picks this machine's own address on a broadcast route. Nothing is sent.
    let probe = UdpSocket::bind("0.0.0.0:0").unwrap();
    probe.set_broadcast(true).unwrap();
    let Ok(own) = probe.connect("255.255.255.255:9").and_then(|()| probe.local_addr()) else {
        return skip("a network interface");
    };
    let suite = Suite::new(
        "def main():\n server = socket.create_server(('0.0.0.0', 0)); report(server.getsockname()[1])\n \
         while server.accept()[1][0] != '127.0.0.1': pass",
    );
    for (flags, is_reached) in [(&["--no-sandbox"][..], true), (&[], false)] {
        let mut failmap = suite.drift().args(flags).stdout(std::process::Stdio::null()).spawn().unwrap();
        let mut seen = Vec::new();
        wait_until("failmap ends", || {
            for port in suite.reports().iter().map(|port| port.as_u64().unwrap() as u16) {
                seen.push(TcpStream::connect((own.ip(), port)).is_ok());
                TcpStream::connect(("127.0.0.1", port)).unwrap();
            }
            failmap.try_wait().unwrap().is_some()
        });
        assert!(!seen.is_empty() && seen.iter().all(|reached| *reached == is_reached), "{flags:?}: {seen:?}");
    }
}
