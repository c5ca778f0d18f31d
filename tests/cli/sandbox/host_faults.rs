//! Limits and oddities of the host, which must be served or named, and never become drift.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::hosts::through;
use crate::support::{Finish, Machine, PYTHON, Run, doctor, passing, python, record, recorded_on, save, skip};
use crate::support::{verify, verify_on};

/// `command`, started by a Python that first runs `set_up`.
fn after(set_up: &str, command: &Command) -> Command {
    let mut launcher = Command::new(&*PYTHON);
    launcher.args(["-c", &format!("import os, sys\n{set_up}\nos.execv(sys.argv[1], sys.argv[1:])")]);
    through(launcher, command)
}

/// Cases whose `solve` does each act and then passes.
fn cases(machine: &Machine, acts: &[&str]) -> PathBuf {
    let case = |(number, act)| {
        passing(
            &format!("{number}"),
            &format!("import os, sys\nfrom resource import *\ndef solve():\n {act}\n return True"),
        )
    };
    save(machine.path(""), "acts.jsonl", &acts.iter().enumerate().map(case).collect::<Vec<_>>())
}

/// Checks each result's verdict, and some words of its message.
#[track_caller]
fn assert_judged(run: &Run, expected: &[(&str, &str)]) {
    assert_eq!(run.verdicts(), Vec::from_iter(expected.iter().map(|(verdict, _)| *verdict)), "{}", run.out);
    for (result, (_, words)) in run.results().iter().zip(expected) {
        assert!(result["message"].as_str().unwrap_or_default().contains(words), "{words}: {result}");
    }
}

/// Rust links with `cc`, so every machine that runs these tests has it.
fn shared_library(path: &Path, source: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-x", "c", "-", "-ldl", "-o"]).arg(path).run_with_stdin(source.as_bytes()).exits(0);
}

#[test]
fn an_inherited_soft_limit_is_lifted_and_a_hard_one_is_named() {
    let machine = Machine::new();
    let limit = |soft_and_hard: &str| {
        format!(
            "from resource import *\nfor limit, n in (RLIMIT_DATA, 300 << 20), (RLIMIT_FSIZE, 1 << 20), \
             (RLIMIT_STACK, 1 << 20): setrlimit(limit, ({soft_and_hard}))"
        )
    };
    let acts = [
        "bytes(400 << 20)",
        "open('a', 'wb').truncate(2 << 20)",
        "import ctypes; ctypes.pythonapi.strlen(ctypes.c_void_p(getrlimit(RLIMIT_STACK)[0] < 2 << 20) or b'')",
    ];
    let mut command = verify(cases(&machine, &acts));
    after(&limit("n, getrlimit(limit)[1]"), &command).run().exits(0);
    let named = [("aborted/memory", "ulimit -Hd"), ("aborted/disk", "ulimit -Hf"), ("aborted/memory", "ulimit -Hs")];
    assert_judged(&after(&limit("n, n"), &command).run(), &named);
    assert_judged(&after(&limit("n, n"), command.arg("--no-sandbox")).run(), &named);
}

#[test]
fn a_call_that_the_hosts_own_filter_traps_is_not_taken_for_a_workers_exit() {
    let Some(python) = crate::support::python("3.12.14") else { return };
    // Only Python sleeps until an absolute time, so failmap itself is not hit.
    let trap_sleep = format!(
        "import ctypes as c, struct\n\
         steps = [(32, 0, 0, 0), (21, 0, 3, {}), (32, 0, 0, 24), (21, 0, 1, 1), (6, 0, 0, 3 << 16), (6, 0, 0, 0x7FFF0000)]\n\
         program, prctl = c.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps)), c.CDLL(None).prctl\n\
         assert prctl(38, *map(c.c_long, (1, 0, 0, 0))) == prctl(22, c.c_long(2), struct.pack('HP', 6, c.addressof(program))) == 0",
        libc::SYS_clock_nanosleep
    );
    let case = |number: u32| {
        let source = format!("import time\nprint({number}, flush=True)\nif {number} == 9: time.sleep(0.001)\n");
        crate::support::record(
            &number.to_string(),
            &source,
            serde_json::json!({"exit_code": 0, "stdout": format!("{number}\n")}),
        )
    };
    let machine = Machine::new();
    let mut command =
        crate::support::verify_on(&python, save(machine.path(""), "a.jsonl", &Vec::from_iter((0..10).map(case))));
    assert_eq!(command.args(["-j1", "--timeout", "600"]).run().exits(0).results()[9]["engine"], "warm");
    assert_eq!(after(&trap_sleep, &command).run().exits(1).verdicts()[8..], ["reproduced", "drifted/crash"]);
}

#[test]
fn an_inherited_cpu_limit_is_lifted_or_named() {
    let machine = Machine::new();
    // Dying as the kernel would kill it, late enough, spares the test several seconds of CPU time.
    let acts = ["assert getrlimit(RLIMIT_CPU) == (3, 3)", "import time; time.sleep(2.8); os.kill(os.getpid(), 9)"];
    let mut command = verify(cases(&machine, &acts));
    command.args(["--timeout", "300"]);
    let run = after("import resource; resource.setrlimit(resource.RLIMIT_CPU, (2, 3))", &command).run();
    assert_judged(&run, &[("reproduced", ""), ("aborted/timeout", "3 s of CPU time")]);
}

#[test]
fn a_limit_that_a_script_cannot_raise_or_that_c_code_meets_is_named_by_its_flag() {
    let machine = Machine::new();
    let acts = [
        "setrlimit(RLIMIT_NOFILE, (200, 200))",
        "try: setrlimit(RLIMIT_AS, (2 << 30, getrlimit(RLIMIT_AS)[1]))\n except ValueError: return False",
        "import ctypes; c = ctypes.CDLL(None); c.malloc(3 << 29) or c.exit(1)",
        "setrlimit(RLIMIT_NOFILE, (50, 50))",
        "assert getrlimit(RLIMIT_CORE)[0] == min(1, getrlimit(RLIMIT_CORE)[1])",
    ];
    let mut command = verify(cases(&machine, &acts));
    let (raised, met) = (("aborted/descriptors", "--max-descriptors"), ("aborted/memory", "--memory"));
    let run = command.args(["--max-descriptors", "100"]).run();
    assert_judged(&run, &[raised, met, met, ("reproduced", ""), ("reproduced", "")]);
    verify(cases(&machine, &acts)).args(["--memory", "3G"]).run().exits(0);
}

#[test]
fn a_refusal_that_a_library_shrugs_off_is_never_blamed() {
    let (machine, Some(python)) = (Machine::new(), python("3.12.14")) else { return };
    let mbind =
        format!("import ctypes; ctypes.CDLL(None).syscall({}, 0, 0, 0, 0, 0, 0); return False", libc::SYS_mbind);
    let run = verify_on(&python, cases(&machine, &["os.fork()", &mbind])).run();
    assert_judged(&run, &[("aborted/sandbox", "start a process"), ("drifted/observations", "")]);
    assert!(!run.results()[1]["notes"].to_string().contains("refused"), "{}", run.out);
}

#[test]
fn the_process_that_platform_starts_unasked_hides_no_drift() {
    let machine = Machine::new();
    let own_process =
        "import uuid, subprocess\n try: return subprocess.call(['true']) == 0\n except OSError: return False";
    let acts = ["import uuid; return False", "import platform; return not platform.platform()", own_process];
    for python in ["3.8.20", "3.15.1"].into_iter().filter_map(python) {
        let run = verify_on(&python, cases(&machine, &acts)).run();
        let drifted = ("drifted/observations", "");
        assert_judged(&run, &[drifted, drifted, ("aborted/sandbox", "start a process")]);
    }
}

#[test]
fn a_failing_python_is_quoted_whole() {
    let machine = Machine::new();
    let complain = "printf 'the cause\\n\\nsome advice\\n' >&2; exit 127";
    machine.shell_script("bin/python3", complain);
    // This one answers the probe, and fails only when it runs a file.
    let site = machine.venv("env");
    let hook = "import os, sys; sys.argv == ['-c'] or (os.write(2, b'the cause\\nsome advice'), os._exit(9))";
    fs::write(site.join("fail.pth"), hook).unwrap();
    for python in ["python3", "env/bin/python"] {
        let run = machine.command("verify", &[python]).run().exits(3);
        assert!(run.err.contains("the cause") && run.err.contains("some advice"), "{}", run.err);
    }
}

#[test]
fn a_free_threaded_python_runs_a_large_pool_and_its_crash_is_its_own() {
    let (machine, Some(python)) = (Machine::new(), python("3.14.3t")) else { return };
    let pool = "import threading as t; met = t.Barrier(41)\n for _ in range(40): t.Thread(target=met.wait).start()\n met.wait()";
    let acts = [pool, "held = [[n] for n in range(500_000)]; 1 / 0", "bytearray(1200 << 20)"];
    let run = verify_on(&python, cases(&machine, &acts)).args(["--timeout", "60"]).run();
    assert_judged(&run, &[("reproduced", ""), ("drifted/crash", ""), ("aborted/memory", "--memory")]);
}

#[test]
fn the_libraries_on_the_library_path_load_and_their_neighbours_stay_closed() {
    let machine = Machine::new();
    shared_library(&machine.path("lib/libanswer.so.1"), "int answer(void) { return 42; }");
    fs::write(machine.path("lib/secret"), "").unwrap();
    let read = format!("open({:?})", machine.path("lib/secret"));
    let acts = ["import ctypes; assert ctypes.CDLL('libanswer.so.1').answer() == 42", &read];
    let run = verify(cases(&machine, &acts)).env("LD_LIBRARY_PATH", machine.path("lib")).run();
    assert_judged(&run, &[("reproduced", ""), ("aborted/sandbox", "secret")]);
}

#[test]
fn ubuntus_crash_reporter_adds_nothing_to_a_traceback() {
    let machine = Machine::new();
    let site = machine.venv("env");
    fs::write(machine.path("settings"), "").unwrap();
    let hook = format!(
        "import sys\ndef hook(*error):\n try: open({:?})\n finally: sys.__excepthook__(*error)\nsys.excepthook = hook",
        machine.path("settings")
    );
    fs::write(site.join("apport_python_hook.py"), hook).unwrap();
    fs::write(site.join("apport.pth"), "import apport_python_hook").unwrap();
    let (python, source) = (machine.path("env/bin/python"), "int('x')\n");
    let cases = save(machine.path(""), "a.jsonl", &[record("a", source, recorded_on(&python, source))]);
    for engine in ["warm", "fresh"] {
        let run = verify_on(&python, &cases).args(["--strict", "--engine", engine]).run().exits(0);
        assert_eq!(run.results()[0]["notes"], Value::Array(Vec::new()));
    }
}

#[test]
fn a_python_that_is_a_wrapper_as_in_nix_runs_with_what_the_wrapper_sets() {
    let machine = Machine::new();
    let (site, wrapper) = (machine.venv("real"), machine.path("env/bin/python3"));
    let hook = "import os, sys; sys.executable = os.environ.pop('WRAPPER'); sys.path.append(os.environ.pop('MORE'))";
    fs::write(site.join("nix.pth"), hook).unwrap();
    machine.shell_script("more/extra.py", "");
    let variables = format!("export WRAPPER='{}' MORE='{}'", wrapper.display(), machine.path("more").display());
    machine.shell_script("env/bin/python3", &format!("{variables}\nexec {:?} \"$@\"", machine.path("real/bin/python")));
    let cases = cases(&machine, &["import extra; assert 'SECRET' not in os.environ"]);
    verify_on(&wrapper, cases).env("SECRET", "1").run().exits(0);
}

#[test]
fn root_is_told_which_folder_keeps_scripts_from_another_users_python() {
    if !rustix::process::geteuid().is_root() {
        // Only root can reach a Python that its scripts cannot.
        return;
    }
    let machine = Machine::new();
    machine.venv("other/env");
    let (home, python) = (machine.path("other"), machine.path("other/env/bin/python"));
    std::os::unix::fs::chown(&home, Some(65534), Some(65534)).unwrap();
    fs::set_permissions(&home, Permissions::from_mode(0o750)).unwrap();
    for mut command in [verify_on(&python, machine.path("cases.jsonl")), machine.failmap("doctor")] {
        let is_doctor = command.get_args().len() == 1;
        let run = command.args(is_doctor.then_some(format!("--python={}", python.display()))).run().exits(3);
        assert!(run.err.contains(&format!("chmod o+x {}", home.display())), "{}", run.err);
    }
    fs::set_permissions(&home, Permissions::from_mode(0o751)).unwrap();
    verify_on(&python, machine.path("cases.jsonl")).run().exits(0);
}

#[test]
fn where_a_scripts_memory_is_closed_as_under_yama_the_cause_is_named() {
    const CLOSE_MEMORY: &str = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <errno.h>
        #include <fnmatch.h>
        int open64(const char *path, int flags, int mode) {
            if (fnmatch("/proc/*/mem", path, 0) == 0) return errno = EACCES, -1;
            return ((int (*)(const char *, int, int))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
        }
        long process_vm_readv() { return errno = EPERM, -1; }"#;
    if cfg!(not(target_env = "gnu")) {
        return skip("a dynamically linked failmap");
    }
    let machine = Machine::new();
    shared_library(&machine.path("yama.so"), CLOSE_MEMORY);
    let acts = [
        "import shutil; shutil.copy2('case.py', 'b')",
        "try: os.chmod('.', 0o700)\n except OSError: return False",
        "pass",
    ];
    let run = verify(cases(&machine, &acts)).env("LD_PRELOAD", machine.path("yama.so")).run();
    assert_judged(&run, &[("aborted/sandbox", "this host"), ("aborted/sandbox", "this host"), ("reproduced", "")]);
    let doctor =
        machine.failmap("doctor").arg("--python").arg(&*PYTHON).env("LD_PRELOAD", machine.path("yama.so")).run();
    assert!(doctor.out.contains("your own code cannot serve on loopback"), "{}", doctor.out);
    for said in [run.err, doctor.exits(0).out] {
        assert!(said.contains("cannot change a mode") && said.contains("ptrace_scope"), "{said}");
    }
}

#[test]
fn a_new_kernel_without_landlock_is_not_told_to_be_newer() {
    let hide_landlock = format!(
        "import ctypes, struct\nc = ctypes.CDLL(None)\n\
         steps = [(0x20, 0, 0, 0), (0x15, 0, 1, {}), (6, 0, 0, 0x50000 | {}), (6, 0, 0, 0x7FFF0000)]\n\
         code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))\n\
         assert c.prctl(38, 1, 0, 0, 0) == 0 == c.prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(code)))",
        libc::SYS_landlock_create_ruleset,
        libc::ENOSYS
    );
    let run = after(&hide_landlock, &doctor()).run().exits(3);
    assert!(run.err.contains("gVisor") && run.err.contains("--no-sandbox"), "{}", run.err);
}

#[test]
fn the_library_says_so_if_its_program_ignores_sigchld() {
    if std::env::var_os("SIGCHLD_IS_IGNORED").is_some() {
        let error = failmap::Verifier::new().python(std::env::var("SIGCHLD_IS_IGNORED").unwrap()).verify("unread");
        return println!("{}", error.err().unwrap());
    }
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    this_test.args(["--nocapture", "ignores_sigchld"]).env("SIGCHLD_IS_IGNORED", &*PYTHON);
    let run = after("import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)", &this_test).run().exits(0);
    assert!(run.out.contains("set SIGCHLD to SIG_DFL"), "{}", run.out);
}
