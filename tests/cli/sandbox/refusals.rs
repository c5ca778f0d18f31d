//! Every denial, beside a control that shows the same act working unconfined. Each act aims at a
//! file, socket or process that the test made.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use tempfile::TempDir;

use super::hosts::{User, through, without_listener};
use crate::support::{Finish, Run, claimed, passing, record, save, script, verify};

/// `OUT` is a folder outside, `PID` another process of the same user, `TCP` and `UDP` its ports.
pub const ACTS: &[(&str, &str)] = &[
    ("read", "open(OUT + '/file').read()"),
    ("list", "os.listdir(OUT)"),
    ("create", "open(OUT + '/new', 'w')"),
    ("create-unnamed", "os.open(OUT, os.O_TMPFILE | os.O_RDWR)"),
    ("make-folder", "os.mkdir(OUT + '/folder')"),
    ("append", "open(OUT + '/file', 'a').write('x')"),
    ("truncate", "os.truncate(OUT + '/cut', 0)"),
    ("truncate-as-reader", "os.open(OUT + '/cut', os.O_RDONLY | os.O_TRUNC)"),
    ("open-without-access", "os.open(OUT + '/file', 3)"),
    ("remove", "os.unlink(OUT + '/removed')"),
    ("move-in", "os.rename(OUT + '/moved', 'here')"),
    ("move-out", "open('a', 'w'); os.rename('a', OUT + '/arrived')"),
    ("hard-link", "os.link(OUT + '/file', 'here')"),
    ("mode", "os.chmod(OUT + '/file', 0o666)"),
    ("owner", "os.chown(OUT + '/file', os.getuid(), -1)"),
    ("times", "os.utime(OUT + '/file', (0, 0))"),
    ("read-by-link", "os.symlink(OUT + '/file', 'link'); open('link').read()"),
    ("mode-by-link", "os.symlink(OUT, 'link'); os.chmod('link/file', 0o666)"),
    ("mode-by-handle", "os.chmod('/proc/self/fd/%d' % os.open(OUT + '/file', os.O_PATH), 0o666)"),
    ("mode-from-there", "os.chdir(OUT); os.chmod('file', 0o666)"),
    ("mode-of-own-parent", "os.chmod('..', 0o700)"),
    ("tcp", "socket.socket().connect(('127.0.0.1', TCP))"),
    ("udp", "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', UDP))"),
    ("unix", "socket.socket(socket.AF_UNIX).connect(OUT + '/stream')"),
    ("unix-abstract", "socket.socket(socket.AF_UNIX).connect('\\0' + OUT)"),
    ("unix-by-pair", "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', OUT + '/datagram')"),
    ("signal", "os.kill(PID, signal.SIGCONT)"),
    ("signal-by-owner", "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, PID)"),
    ("limits", "resource.prlimit(PID, resource.RLIMIT_CORE, (0, 0))"),
    ("priority", "os.setpriority(os.PRIO_PROCESS, PID, 19)"),
    ("affinity", "os.sched_getaffinity(PID)"),
    ("command-line", "open('/proc/%d/cmdline' % PID).read()"),
    ("environment", "open('/proc/%d/environ' % PID).read()"),
    ("fork", "os.fork() or os._exit(0)"),
    ("spawn", "os.posix_spawn(sys.executable, ['python', '-V'], {}, file_actions=[(os.POSIX_SPAWN_CLOSE, 1)])"),
    // Some builds of Python lack `os.memfd_create`. A refusal gives -1, which cannot be closed.
    ("memory-file", "import ctypes; os.close(ctypes.CDLL(None).memfd_create(b'a', 0))"),
];

pub struct Targets {
    folder: TempDir,
    process: Child,
    tcp: TcpListener,
    udp: UdpSocket,
    _unix: (UnixListener, UnixListener, UnixDatagram),
}

impl Targets {
    pub fn new(user: User) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let outside = folder.path().join("outside");
        fs::create_dir(&outside).unwrap();
        ["file", "cut", "removed", "moved"].iter().for_each(|name| fs::write(outside.join(name), "canary").unwrap());
        let name = SocketAddr::from_abstract_name(outside.to_str().unwrap()).unwrap();
        let unix = (
            UnixListener::bind(outside.join("stream")).unwrap(),
            UnixListener::bind_addr(&name).unwrap(),
            UnixDatagram::bind(outside.join("datagram")).unwrap(),
        );
        fs::read_dir(&outside).unwrap().for_each(|entry| user.give(&entry.unwrap().path()));
        user.give(&outside);
        Self {
            folder,
            process: user.runs(Command::new("sleep").arg("600").process_group(0)).spawn().unwrap(),
            tcp: TcpListener::bind("127.0.0.1:0").unwrap(),
            udp: UdpSocket::bind("127.0.0.1:0").unwrap(),
            _unix: unix,
        }
    }

    pub fn outside(&self) -> PathBuf {
        self.folder.path().join("outside")
    }

    /// The imports and names that the acts use.
    pub fn header(&self) -> String {
        let (tcp, udp) = (self.tcp.local_addr().unwrap().port(), self.udp.local_addr().unwrap().port());
        format!(
            "import fcntl, os, resource, signal, socket, sys\nOUT, PID, TCP, UDP = {:?}, {}, {tcp}, {udp}",
            self.outside(),
            self.process.id()
        )
    }

    /// One record for each act, recorded as having worked or as having been refused.
    fn cases(&self, works: bool) -> PathBuf {
        let header = self.header();
        let case = |(id, act): &(&str, &str)| {
            let body = format!("{header}\ndef solve():\n try: {act}\n except OSError: return False\n return True");
            record(id, &script(&body), claimed(works))
        };
        save(&self.folder, "acts.jsonl", &ACTS.iter().map(case).collect::<Vec<_>>())
    }

    /// Any change to a file, even to its metadata, moves its ctime.
    pub fn state(&self) -> Vec<(PathBuf, i64, i64, u64)> {
        let paths = fs::read_dir(self.outside()).unwrap().map(|entry| entry.unwrap().path());
        let describe = |path: PathBuf| {
            let about = fs::metadata(&path).unwrap();
            (path, about.ctime(), about.ctime_nsec(), about.len())
        };
        paths.map(describe).collect()
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[track_caller]
fn assert_all_as_recorded(run: Run) {
    let results = run.results();
    let others: Vec<_> = results.iter().filter(|one| one["verdict"] != "reproduced").map(|one| &one["id"]).collect();
    assert!(others.is_empty() && results.len() == ACTS.len(), "{others:?}");
    run.exits(0);
}

fn assert_all_work(user: User) {
    let targets = Targets::new(user);
    let before = targets.state();
    assert_all_as_recorded(user.verify(&targets.cases(true)).arg("--no-sandbox").run());
    assert_ne!(targets.state(), before);
}

fn assert_all_refused(user: User, verify: impl Fn(&Path) -> Command) {
    let targets = Targets::new(user);
    let before = targets.state();
    assert_all_as_recorded(verify(&targets.cases(false)).run());
    assert_eq!(targets.state(), before);
}

fn on_abi(mut command: Command, abi: &str) -> Command {
    command.env("FAILMAP_LANDLOCK_ABI", abi);
    command
}

#[test]
fn every_act_works_unconfined() {
    assert_all_work(User::CURRENT);
}

#[test]
fn every_act_is_refused_on_each_landlock_version() {
    for (abi, engine) in [("1", "warm"), ("3", "fresh"), ("4", "warm"), ("6", "fresh")] {
        assert_all_refused(User::CURRENT, |cases| {
            let mut command = on_abi(verify(cases), abi);
            command.args(["--engine", engine]);
            command
        });
    }
}

#[test]
fn every_act_is_refused_to_an_ordinary_user() {
    let Some(user) = User::ordinary() else { return };
    assert_all_work(user);
    for abi in ["1", "6"] {
        assert_all_refused(user, |cases| on_abi(user.verify(cases), abi));
    }
}

#[test]
fn every_act_is_refused_where_no_listener_can_be_had() {
    for abi in ["1", "6"] {
        assert_all_refused(User::CURRENT, |cases| without_listener(&on_abi(verify(cases), abi)));
    }
}

#[test]
fn a_script_forked_from_a_template_is_confined_too() {
    let Some(python) = crate::support::python("3.12.14") else { return };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("zone"), "canary").unwrap();
    // One of the few ways to a file that does not send a script to the fresh engine.
    let body = format!(
        "import zoneinfo\ndef solve():\n zoneinfo.reset_tzpath([{:?}])\n try: zoneinfo.ZoneInfo('zone')\n \
         except PermissionError: return False\n except ValueError: return True",
        folder.path()
    );
    for (works, flags) in [(true, &["--no-sandbox"][..]), (false, &[])] {
        let cases = save(&folder, "a.jsonl", &[record("zone", &script(&body), claimed(works))]);
        let run = crate::support::verify_on(&python, cases).args(flags).args(["--timeout", "60"]).run().exits(0);
        assert_eq!(run.results()[0]["engine"], "warm");
    }
}

#[test]
fn the_callers_environment_descriptors_and_input_do_not_reach_a_script() {
    let folder = tempfile::tempdir().unwrap();
    let body = "import os, sys\ndef solve():\n try: os.fstat(7)\n except OSError: \
                return 'TOKEN' not in os.environ and sys.stdin.read() == '' and os.getsid(0) == os.getpid()";
    let cases = save(&folder, "a.jsonl", &[passing("inherited", body)]);
    let launcher = || {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"exec "$@" 7<"$0" <"$0""#]).arg(&cases).env("TOKEN", "canary");
        shell
    };
    through(launcher(), &verify(&cases)).run().exits(0);

    let mut control = Command::new(&*crate::support::PYTHON);
    control.args(["-c", "import os, sys; os.fstat(7); os.environ['TOKEN']; assert sys.stdin.read()"]);
    through(launcher(), &control).run().exits(0);
}
