//! Limits, what is left behind, and faults of the machine that must not become verdicts.
#![cfg(target_os = "linux")]

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::sandbox::hosts::{User, through, without_listener};
use crate::support::{Finish, Run, passing, save, skip, wait_until};

const SMALL: [&str; 12] = [
    "--memory",
    "200M",
    "--max-output",
    "1M",
    "--max-disk",
    "2M",
    "--max-files",
    "50",
    "--max-threads",
    "5",
    "--max-descriptors",
    "32",
];
const PRELUDE: &str = "import mmap, os, socket, sys, threading, time\ndef solve():\n ";
const THREADS: &str = "for _ in range(9): threading.Thread(target=time.sleep, args=(60,), daemon=True).start()";

/// Records whose `solve` does each act and then passes, and a temp folder of their own.
struct Bench {
    folder: TempDir,
    cases: PathBuf,
}

impl Bench {
    fn new(acts: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let case = |(number, act)| passing(&format!("{number}"), &format!("{PRELUDE}{act}\n return True"));
        let cases = save(&folder, "a.jsonl", &acts.iter().enumerate().map(case).collect::<Vec<_>>());
        fs::create_dir(folder.path().join("temp")).unwrap();
        Self { folder, cases }
    }

    fn temp(&self) -> PathBuf {
        self.folder.path().join("temp")
    }

    fn verify_as(&self, user: User) -> Command {
        user.give(&self.temp());
        let mut command = user.verify(&self.cases);
        command.env("TMPDIR", self.temp());
        command
    }

    fn verify(&self) -> Command {
        self.verify_as(User::CURRENT)
    }

    fn start(&self, flags: &[&str]) -> Child {
        self.verify().args(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// The processes that work in this bench's temp folder.
    fn processes(&self) -> Vec<Pid> {
        let temp = self.temp().canonicalize().unwrap();
        let is_ours = |folder: &PathBuf| fs::read_link(folder.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&temp));
        let ours = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_ours);
        ours.filter_map(|folder| Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?)).collect()
    }

    /// Those of [`Self::processes`] that have made a file named `up`.
    fn scripts_up(&self) -> Vec<Pid> {
        self.processes().into_iter().filter(|pid| Path::new(&format!("/proc/{pid}/cwd/up")).exists()).collect()
    }

    /// How many processes are asleep in a script that holds `text`. A template has a fourth descriptor.
    fn scripts_asleep(&self, text: &str) -> usize {
        let holds = |file: String, text| fs::read_to_string(file).is_ok_and(|held| held.contains(text));
        let is_asleep = |pid: &&Pid| {
            holds(format!("/proc/{pid}/cwd/case.py"), text)
                && holds(format!("/proc/{pid}/status"), "State:\tS")
                && !Path::new(&format!("/proc/{pid}/fd/3")).exists()
        };
        self.processes().iter().filter(is_asleep).count()
    }

    #[track_caller]
    fn assert_nothing_left(&self) {
        assert_eq!(fs::read_dir(self.temp()).unwrap().count(), 0);
        assert_eq!(self.processes(), []);
    }
}

#[test]
fn each_limit_has_its_reason_and_names_its_flag_on_both_engines() {
    let excesses = [
        ("b'x' * (250 << 20)", "memory", "--memory"),
        ("print('x' * (2 << 20))", "output-limit", "--max-output"),
        ("sys.stderr.write('x' * (2 << 20))", "output-limit", "--max-output"),
        ("open('a', 'wb').write(bytes(3 << 20))", "disk", "--max-disk"),
        ("for name in 'abc': open(os.path.expanduser('~/' + name), 'wb').write(bytes(1 << 20))", "disk", "--max-disk"),
        ("for number in range(60): os.mkdir(str(number))", "disk", "--max-files"),
        (THREADS, "threads", "--max-threads"),
        ("held = [os.pipe() for _ in range(20)]", "descriptors", "--max-descriptors"),
        ("import sqlite3; held = [sqlite3.connect('db') for _ in range(40)]", "descriptors", "--max-descriptors"),
    ];
    let bench = Bench::new(&excesses.iter().flat_map(|(act, ..)| [*act, "pass"]).collect::<Vec<_>>());
    bench.verify().run().exits(0);
    for engine in ["warm", "fresh"] {
        let results = bench.verify().args(SMALL).args(["--engine", engine]).run().exits(1).results();
        assert_eq!(results.len(), 2 * excesses.len());
        for (pair, (act, reason, flag)) in results.chunks(2).zip(excesses) {
            assert_eq!((&pair[0]["verdict"], &pair[0]["reason"]), (&"aborted".into(), &reason.into()), "{act}");
            assert!(pair[0]["message"].as_str().unwrap().contains(flag), "{}", pair[0]);
            assert_eq!(pair[1]["verdict"], "reproduced");
        }
        bench.assert_nothing_left();
    }
}

#[test]
fn no_script_can_sit_out_its_timeout() {
    let bench = Bench::new(&[
        "while True: pass",
        "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); os.closerange(0, 3); time.sleep(600)",
        "import signal; os.kill(0, signal.SIGSTOP)",
        // Keeps failmap answering system calls without a pause.
        "def spin():\n  while True: os.chmod('.', 0o700)\n for _ in range(40): threading.Thread(target=spin).start()\n spin()",
    ]);
    assert_eq!(bench.verify().args(["--timeout", "0.3"]).run().verdicts(), ["aborted/timeout"; 4]);
    bench.assert_nothing_left();
}

#[test]
fn deleted_files_count_however_they_are_held() {
    let hold = |keep: &str| {
        format!(
            "import ctypes; map = ctypes.CDLL(None).mmap; held = socket.socketpair()\n for _ in range(4):\n  \
             file = os.open('a', os.O_CREAT | os.O_RDWR); os.unlink('a'); os.write(file, bytes(1 << 20)); {keep}\n \
             time.sleep(SECONDS)"
        )
    };
    let ways = [
        "pass",
        "map(None, 1, mmap.PROT_READ, mmap.MAP_SHARED, file, ctypes.c_long(0)); os.close(file)",
        "held[0].sendmsg([b'x'], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, file.to_bytes(4, sys.byteorder))]); os.close(file)",
    ];
    let mut acts = ways.map(|keep| hold(keep).replace("SECONDS", "60")).to_vec();
    // The control writes as much and lets go of it.
    acts.push(hold("os.close(file)").replace("SECONDS", "0.1"));
    let bench = Bench::new(&acts.iter().map(String::as_str).collect::<Vec<_>>());
    for user in [Some(User::CURRENT), User::ordinary()].into_iter().flatten() {
        let verdicts = bench.verify_as(user).args(SMALL).run().verdicts();
        assert_eq!(verdicts, ["aborted/disk", "aborted/disk", "aborted/disk", "reproduced"]);
    }
}

#[test]
fn threads_are_bounded_without_a_listener_too() {
    let bench = Bench::new(&[&format!("{THREADS}\n time.sleep(60)")]);
    assert_eq!(without_listener(bench.verify().args(SMALL)).run().verdicts(), ["aborted/threads"]);
}

#[test]
fn a_thread_whose_stack_does_not_fit_is_a_matter_of_memory() {
    let bench = Bench::new(&[THREADS]);
    assert_eq!(bench.verify().args(["--memory", "60M"]).run().verdicts(), ["aborted/memory"]);
}

#[test]
fn a_limit_that_the_script_catches_is_no_drift_either() {
    let caught = [
        ("try: bytearray(250 << 20)\n except MemoryError: return False", "--memory"),
        ("try: [os.pipe() for _ in range(20)]\n except OSError: return False", "--max-descriptors"),
        ("try: [os.dup(1) for _ in range(40)]\n except OSError: return False", "--max-descriptors"),
        ("try: open('a', 'wb').truncate(3 << 20)\n except OSError: return False", "--max-disk"),
    ];
    let run = Bench::new(&caught.map(|(act, _)| act)).verify().args(SMALL).run();
    assert_eq!(run.verdicts(), ["aborted/memory", "aborted/descriptors", "aborted/descriptors", "aborted/disk"]);
    for (result, (_, flag)) in run.results().iter().zip(caught) {
        assert!(["message", "notes"].iter().all(|field| result[field].to_string().contains(flag)), "{result}");
    }
    let on_any_machine = Bench::new(&["try: bytearray(1 << 50)\n except MemoryError: return False"]);
    assert_eq!(on_any_machine.verify().run().verdicts(), ["drifted/observations"]);
}

#[test]
fn deep_and_locked_folders_are_removed_without_following_links() {
    let kept = tempfile::tempdir().unwrap();
    fs::write(kept.path().join("file"), "canary").unwrap();
    let bench = Bench::new(&[
        &format!("os.symlink({:?}, 'link'); os.mkfifo('pipe')", kept.path()),
        "for _ in range(3000): os.mkdir('deeper'); os.chdir('deeper')",
        "os.makedirs('a/b'); open('a/b/c', 'w')\n for path in 'a/b', 'a', os.environ['HOME'], '.': os.chmod(path, 0)",
    ]);
    for user in [Some(User::CURRENT), User::ordinary()].into_iter().flatten() {
        user.give(kept.path());
        bench.verify_as(user).args(["--timeout", "60"]).run().exits(0);
        bench.assert_nothing_left();
        assert!(kept.path().join("file").exists());
    }
}

#[test]
fn no_script_outlives_failmap() {
    // This one tries to cut its tie to failmap.
    let bench = Bench::new(&["import ctypes; ctypes.CDLL(None).prctl(1, 0); open('up', 'w'); time.sleep(900)"]);
    // These are plain, and enough for the last to get a worker.
    let plain = |seconds| {
        passing(&format!("{seconds}"), &format!("import time\ndef solve(): return not time.sleep({seconds})"))
    };
    let plain = save(&bench.folder, "plain.jsonl", &[0.0, 1e-9, 2e-9, 3e-9, 4e-9, 5e-9, 900.0].map(plain));
    for (signal, rewind) in [(Signal::INT, "1"), (Signal::TERM, "0"), (Signal::KILL, "1"), (Signal::KILL, "0")] {
        let mut command = bench.verify();
        command.arg(&plain).args(["-j2", "--timeout", "4000"]).env("FAILMAP_REWIND", rewind);
        let mut failmap = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("both scripts sleep", || bench.scripts_up().len() == 1 && bench.scripts_asleep("sleep(900)") == 2);
        kill_process(Pid::from_child(&failmap), signal).unwrap();
        failmap.wait().unwrap();
        wait_until("every script is gone", || bench.processes().is_empty());
        if signal != Signal::KILL {
            bench.assert_nothing_left();
        }
    }
}

#[test]
fn a_script_that_the_system_kills_has_not_drifted_but_one_that_kills_itself_has() {
    let bench = Bench::new(&["open('up', 'w'); time.sleep(900)", "os.kill(os.getpid(), 9)"]);
    let (mut failmap, mut killed) = (bench.start(&["--timeout", "900"]), HashSet::new());
    wait_until("failmap ends", || {
        for script in bench.scripts_up().into_iter().filter(|script| killed.insert(*script)) {
            kill_process(script, Signal::KILL).unwrap();
        }
        failmap.try_wait().unwrap().is_some()
    });
    assert_eq!(Run::from(failmap.wait_with_output().unwrap()).verdicts(), ["aborted/memory", "drifted/crash"]);
}

#[test]
fn a_full_disk_is_failmaps_failure_and_no_verdict() {
    // A tiny file system on the temp folder, seen only by this one command.
    let on_small_disk = |command: &Command| {
        let mut launcher = Command::new("unshare");
        launcher.args(["-rm", "sh", "-c", r#"mount -t tmpfs -o size=1m small "$TMPDIR" && exec "$@""#, "sh"]);
        through(launcher, command)
    };
    let fits = Bench::new(&["open('a', 'wb').write(bytes(1000))"]);
    if !on_small_disk(Command::new("true").env("TMPDIR", fits.temp())).output().is_ok_and(|ran| ran.status.success()) {
        return skip("user namespaces, to mount a small file system");
    }
    on_small_disk(&fits.verify()).run().exits(0);
    for act in [
        "open('a', 'wb').write(bytes(2 << 20))",
        "try: open('a', 'wb').write(bytes(2 << 20))\n except OSError: os.unlink('a'); return False",
    ] {
        let bench = Bench::new(&[act]);
        let run = on_small_disk(&bench.verify()).run().exits(3);
        assert!(run.err.contains("ran out of room") && !run.out.contains("\"verdict\""), "{run:?}");
    }
}

#[test]
fn a_missing_temp_folder_is_failmaps_failure_and_no_verdict() {
    let bench = Bench::new(&["pass"]);
    let run = bench.verify().env("TMPDIR", bench.temp().join("missing")).run().exits(3);
    assert!(run.err.contains("TMPDIR") && !run.out.contains("\"verdict\""), "{run:?}");
}
