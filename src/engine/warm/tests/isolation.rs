//! Scripts that share a worker cannot tell.

use std::collections::HashSet;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::rig::{MAX_FORKS, Rig};

const LEAKS: &str = include_str!("../../../../fixtures/warm/leaks.txt");

#[test]
fn what_a_script_changes_is_put_back_or_its_worker_is_retired() {
    let Some(rig) = Rig::rewinding() else { return };
    let unconfined = Rig::new(false);
    for entry in LEAKS.split("\n=== ").skip(1) {
        let (title, code) = entry.split_once('\n').unwrap();
        let (change, is_untouched) = code.split_once("\n--- ").unwrap();
        let look = format!("os.write(1, b'%a' % bool({})); os._exit(0)", is_untouched.trim());
        assert_eq!(unconfined.run(&format!("{change}\n{look}")).as_deref(), Ok("False"), "the control of `{title}`");

        let worker = rig.worker();
        let changed = rig.run(&format!("{change}\nos._exit(0)"));
        assert!(changed.as_ref().is_ok_and(|printed| !printed.contains("Traceback")) || title.starts_with("retired"));
        assert_eq!(rig.process() == worker, title.starts_with("rewound"), "{title}: {changed:?}");
        assert_eq!(rig.run(&look).as_deref(), Ok("True"), "{title}");
    }
}

#[test]
fn a_worker_can_set_no_timer_start_no_task_and_read_no_processor_time() {
    let Some(rig) = Rig::rewinding() else { return };
    let unconfined = Rig::new(false);
    for act in [
        "c.alarm(1000)",
        "assert c.timer_create(0, None, byref(c_long())) == 0",
        "os.fork() or os._exit(0)",
        "assert c.pthread_create(byref(c_ulong()), None, c.getpid, None) == 0",
        "c.prctl(15, b'name')",
        "os.umask(0)",
        "os.kill(os.getpid(), 0)",
        "time.clock_gettime(2)",
        "time.clock_gettime(3)",
        "time.clock_gettime(-6)",
        "c.getrusage(0, create_string_buffer(999))",
        "os.times()",
    ] {
        let script = format!("{act}\nos.write(1, b'done'); os._exit(0)");
        assert_eq!(unconfined.run(&script).as_deref(), Ok("done"), "the control of `{act}`");
        rig.worker();
        assert!(rig.run(&script).is_err(), "{act}");
    }
}

#[test]
fn neither_the_text_nor_the_output_of_a_script_is_left_for_the_next() {
    let Some(rig) = Rig::rewinding() else { return };
    // Spelled so that the searching script does not hold it.
    let search = "\
word, heap = bytes(code + 1 for code in b'RDBQDS'), c.sbrk(0) - (4 << 20)
with_file = os.read(os.open('case.py', 0), 1 << 20); os.close(3)
print(word * 40 in with_file, string_at(heap, 4 << 20).count(word * 40) > 0)";
    let secret = format!("# {}", "SECRET".repeat(9000));
    rig.worker();
    assert_eq!(rig.run(&format!("{search}\n{secret}")).as_deref(), Ok("True True"), "the control");

    let worker = rig.worker();
    assert!(rig.run(&format!("os.write(1, b'SECRET'); os.write(2, b'SECRET')\n{secret}")).is_err());
    assert_eq!(rig.process(), worker);
    assert_eq!(rig.run(search).as_deref(), Ok("False False"));
}

#[test]
fn a_worker_that_one_script_has_slowed_is_soon_replaced() {
    let Some(rig) = Rig::rewinding() else { return };
    let worker = rig.worker();
    assert!((0..2 * MAX_FORKS).all(|_| rig.process() == worker), "the control");
    // The same amount on every Python: far more than is usual, but too little to retire the worker at once.
    let write_heap = "\
for address in range(c.sbrk(0) - (3 << 20), c.sbrk(0), 4096):
    byte = c_char.from_address(address); byte.value = byte.value
os._exit(0)";
    assert_eq!(rig.run(write_heap).as_deref(), Ok(""));
    assert_eq!(rig.process(), worker);
    assert!((0..100).any(|_| rig.process() != worker));
}

/// glibc reads the processor's number from the `rseq` area, which the kernel updates only when the process moves.
#[test]
fn a_rewound_worker_knows_which_processor_it_is_on() {
    let Some(rig) = Rig::rewinding() else { return };
    let (worker, allowed) = (rig.worker(), sched_getaffinity(None).unwrap());
    for processor in (0..CpuSet::MAX_CPU).filter(|&processor| allowed.is_set(processor)).take(2) {
        let mut only = CpuSet::new();
        only.set(processor);
        sched_setaffinity(Pid::from_raw(worker.parse().unwrap()), &only).unwrap();
        for _ in 0..3 {
            assert_eq!(rig.run("print(os.getpid(), c.sched_getcpu())").unwrap(), format!("{worker} {processor}"));
        }
    }
}

#[test]
fn random_is_seeded_anew_for_each_script() {
    for rig in [Rig::new(true), Rig::new(false)] {
        let draws: HashSet<String> = (0..MAX_FORKS).map(|_| rig.run("print(random.random())").unwrap()).collect();
        assert_eq!(draws.len(), MAX_FORKS);
    }
}

#[test]
fn without_the_sandbox_each_script_gets_a_process_of_its_own() {
    let rig = Rig::new(false);
    assert_eq!((0..MAX_FORKS).map(|_| rig.process()).collect::<HashSet<_>>().len(), MAX_FORKS);
}
