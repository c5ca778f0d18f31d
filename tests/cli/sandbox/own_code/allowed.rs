//! What own code has, as it would in a shell.

use serde_json::json;

use super::suite::Suite;
use crate::support::{Finish, PYTHON, python_with_module};

const HEADER: &str = "\
import os, signal, socket, subprocess, sys
def talk(family, bound, to=None):
    server = socket.socket(family); server.bind(bound); server.listen()
    client = socket.socket(family); client.connect((to, server.getsockname()[1]) if to else server.getsockname())
    client.sendmsg([b'a', b'b']); client.close()
    accepted = server.accept()[0]
    assert (accepted.recv(9), accepted.recv(9)) == (b'ab', b'')
def echo(family, host):
    server, client = socket.socket(family, socket.SOCK_DGRAM), socket.socket(family, socket.SOCK_DGRAM)
    server.bind((host, 0)); client.sendto(b'a', server.getsockname())
    data, sender = server.recvfrom(9); server.sendmsg([data], [], 0, sender)
    assert client.recv(9) == b'a'
def free_port():
    with socket.socket() as probe: probe.bind(('127.0.0.1', 0)); return probe.getsockname()[1]
def has_ipv6(): return os.path.exists('/proc/net/if_inet6')
def pool(method):
    import multiprocessing
    with multiprocessing.get_context(method).Pool(1) as pool: assert pool.map(abs, [-1]) == [1]";

const ON_SOCKETS: &[(&str, &str)] = &[
    ("tcp", "talk(socket.AF_INET, ('127.0.0.1', 0), 'localhost')"),
    ("tcp-anywhere", "talk(socket.AF_INET, ('0.0.0.0', 0), '127.0.0.1')"),
    ("tcp-chosen-port", "talk(socket.AF_INET, ('127.0.0.1', free_port()))"),
    (
        "tcp6",
        "has_ipv6() and (talk(socket.AF_INET6, ('::1', 0)), talk(socket.AF_INET6, ('::', 0), '::ffff:127.0.0.1'))",
    ),
    ("udp", "echo(socket.AF_INET, '127.0.0.1'); has_ipv6() and echo(socket.AF_INET6, '::1')"),
    ("unix", "talk(socket.AF_UNIX, 'socket')"),
    ("unix-abstract", "talk(socket.AF_UNIX, '\\0' + os.getcwd())"),
    ("vacant-port", "assert socket.socket().connect_ex(('127.0.0.1', free_port())) == 111"),
    ("interfaces", "assert 'lo' in dict(socket.if_nameindex()).values()"),
    ("passing-descriptors", "pool('forkserver')"),
    (
        "asyncio",
        "import asyncio\nasync def main():\n \
         server = await asyncio.start_server(lambda _, out: out.write(b'a'), '127.0.0.1', 0)\n \
         reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname())\n \
         assert await reader.read(1) == b'a'\nasyncio.run(main())",
    ),
];

const OTHERS: &[(&str, &str)] = &[
    ("shell", "assert subprocess.getoutput('echo a | tr a b > f; cat f; ls -l f > /dev/null; cp -a f g') == 'b'"),
    ("own-program", "open('p', 'w').write('#!/bin/sh\\n'); os.chmod('p', 0o700); subprocess.check_call('./p')"),
    ("signal-child", "child = subprocess.Popen(['sleep', '99']); child.terminate(); assert child.wait() == -15"),
    ("signal-group", "c = subprocess.Popen(['sleep', '99'], start_new_session=True); os.killpg(c.pid, 9); c.wait()"),
    ("semaphores", "pool('spawn')"),
    (
        "shared-memory",
        "from multiprocessing.shared_memory import SharedMemory as M\na = M(create=True, size=1); a.buf[0] = 7\n\
         b = M(a.name); assert b.buf[0] == 7 and not os.path.exists('/dev/shm/' + a.name); a.unlink()",
    ),
    ("terminal", "a, b = os.openpty(); os.write(a, b'x\\n'); assert open(os.ttyname(b)).readline() == 'x\\n'"),
    (
        "controlling-terminal",
        "pid, out = os.forkpty()\nif not pid: os.write(os.open('/dev/tty', os.O_RDWR), b'x'); input()\n\
         assert os.read(out, 1) == b'x'",
    ),
    ("user", "import pwd; pwd.getpwuid(os.getuid())"),
    ("itself", "assert open('/proc/self/stat').read().startswith(str(os.getpid())) and os.listdir('/proc/self/fd')"),
    ("process-list", "assert all(open(f'/proc/{id}/stat') for id in os.listdir('/proc')) and os.listdir('/proc')"),
    ("machine", "open('/proc/meminfo').read(); open('/proc/mounts').read()"),
    ("unix-datagram", "a, b = socket.socketpair(type=socket.SOCK_DGRAM); a.sendmsg([b'x']); assert b.recv(1) == b'x'"),
];

#[test]
fn own_code_has_processes_terminals_and_sockets_of_its_own() {
    let suite = Suite::attempting(HEADER, &[ON_SOCKETS, OTHERS].concat());
    assert_eq!(suite.report_of(&mut suite.drift()), json!({}));
}

#[test]
fn its_sockets_work_where_the_host_refuses_to_duplicate_them() {
    let suite = Suite::attempting(HEADER, ON_SOCKETS);
    assert_eq!(suite.report_of(&mut suite.as_in_docker(&suite.drift())), json!({}));
}

#[test]
fn a_fixed_port_is_free_again_for_the_next_python() {
    // The side that closes first keeps its port for a minute.
    let suite = Suite::new(
        "def main():\n server = socket.socket(); server.bind(('127.0.0.1', int(os.environ['PORT']))); server.listen()\n \
         client = socket.create_connection(server.getsockname()); server.accept()[0].close(); client.recv(1)\n \
         report(server.getsockname()[1])",
    );
    let (other, _) = python_with_module(&suite.path("other"), "unused", "");
    // The kernel gives no other test a port this low.
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = (20_000 + (std::process::id() % 10_000) as u16..).find(is_free).unwrap();
    suite.drift_between(&PYTHON, &other).args(["--jobs", "1"]).env("PORT", port.to_string()).run().exits(0);
    assert_eq!(suite.reports(), [port, port]);
}

#[test]
fn own_code_has_the_callers_variables_apart_from_its_folders() {
    let suite = Suite::new("def main(): report({**os.environ, 'cwd': os.getcwd()})");
    let mut command = suite.drift();
    command.env("SHOP_ENV", "test").env("XDG_CACHE_HOME", "/cache").env("PYTHONPATH", "tests:/elsewhere");
    let seen = suite.report_of(&mut command);
    let text = |name: &str| seen[name].as_str().unwrap();
    assert_eq!((text("SHOP_ENV"), text("PWD"), &seen["XDG_CACHE_HOME"]), ("test", text("cwd"), &json!(null)));
    assert_eq!(text("PYTHONPATH"), format!("{}/tests:/elsewhere", text("cwd")));
    assert!(text("PATH").starts_with(&format!("{}:", PYTHON.parent().unwrap().display())));
    assert!(text("HOME").starts_with(suite.path("temp").to_str().unwrap()) && text("cwd").ends_with("/shop"));
}

#[test]
fn a_librarys_bytecode_is_kept_for_the_run_and_nowhere_else() {
    let suite = Suite::new(
        "def main():\n load = lambda: subprocess.getoutput(sys.executable + ' -vc \"import library\"')\n \
         report([any('matches' in line and 'library.py' in line for line in load().splitlines()) for _ in 'ab'])",
    );
    let (python, module) = python_with_module(suite.folder.path(), "library", "");
    assert_eq!(suite.report_of(suite.drift_on(&python).env_remove("PYTHONDONTWRITEBYTECODE")), json!([false, true]));
    assert!(!module.with_file_name("__pycache__").exists());
    assert_eq!(std::fs::read_dir(suite.path("temp")).unwrap().count(), 0);
}

#[test]
fn a_settings_file_that_was_only_found_may_not_open_a_port() {
    let suite = Suite::new("");
    suite.write("shop/failmap.toml", "allow-port = 5432\n");
    let mut command = crate::support::failmap("drift");
    let run = command.args(["--tests", "tests"]).current_dir(suite.path("shop")).run().exits(2);
    assert!(run.err.contains("may not let tests reach a port"), "{}", run.err);
}
