//! Tells whether a limit or the sandbox, rather than the script's own logic, ended a run.
//!
//! The standard library catches many refusals and carries on. So here a refusal counts only if the exception that
//! ended the script is one that this refusal causes.

use super::traceback::Raised;
use crate::engine::{Engine, Outcome};
use crate::model::{Crash, Reason};
use crate::sandbox::{BlockedCall, Incidents, Limit, Limits, Refusal, Size, host};

/// How C libraries say that they got no memory, before they end the process.
const OUT_OF_MEMORY: [&str; 5] =
    ["Memory allocation", "memory allocation", "annot allocate memory", "ut of memory", "std::bad_alloc"];
/// How the `resource` module says that a limit may not be raised.
const CANNOT_RAISE_LIMIT: [&str; 2] = ["not allowed to raise maximum limit", "current limit exceeds maximum limit"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Abort {
    pub reason: Reason,
    pub message: String,
    /// False if the script itself may be the cause, as by locking its own file. It then
    /// counts only if the outcome differs from the recording.
    pub certain: bool,
}

impl Abort {
    fn certain(reason: Reason, message: String) -> Self {
        Self { reason, message, certain: true }
    }

    fn possible(reason: Reason, message: String) -> Self {
        Self { reason, message, certain: false }
    }
}

/// `has_result` says whether the script got as far as its result line.
pub fn find(engine: &Engine, outcome: &Outcome, exceptions: &[Raised], has_result: bool) -> Option<Abort> {
    if let Some(limit) = outcome.limit {
        return Some(exceeded(engine, limit));
    }
    let failures = exceptions.iter().rev().filter(|raised| !raised.deliberate).map(|raised| &raised.crash);
    let failures: Vec<&Crash> = failures.collect();
    if let Some(abort) = by_host(engine, outcome, &failures) {
        return Some(abort);
    }
    if !engine.is_confined() {
        return None;
    }
    by_limit(engine, outcome, &failures)
        .or_else(|| by_refusal(outcome, exceptions, &failures))
        .or_else(|| by_indirect_evidence(engine, outcome, &failures, has_result))
}

fn exceeded(engine: &Engine, limit: Limit) -> Abort {
    Abort::certain(limit.into(), format!("it exceeded {}", engine.limits().describe(limit)))
}

/// Limits that failmap inherited, and which hold under `--no-sandbox` too.
fn by_host(engine: &Engine, outcome: &Outcome, failures: &[&Crash]) -> Option<Abort> {
    let ended_by = |signal: i32| outcome.exit_code == -i64::from(signal);
    let max_cpu_time =
        || outcome.elapsed.as_secs_f64() * std::thread::available_parallelism().map_or(1, usize::from) as f64;
    let is_used_up = |seconds: &u64| ended_by(libc::SIGKILL) && max_cpu_time() >= 0.9 * *seconds as f64;
    if let Some(seconds) = host::cpu_seconds().filter(is_used_up) {
        let message = format!("it exceeded the limit of {seconds} s of CPU time that failmap inherited (`ulimit -Ht`)");
        return Some(Abort::possible(Reason::Timeout, message));
    }
    // From 3.14, Python checks its stack instead of crashing.
    let overflowed =
        ended_by(libc::SIGSEGV) || failures.iter().any(|crash| crash.message.starts_with("Stack overflow"));
    if let Some(bytes) = host::short_stack().filter(|_| overflowed) {
        let message = format!("it had a stack of only {}, which failmap inherited (`ulimit -Hs`)", Size(bytes));
        return Some(Abort::possible(Reason::Memory, message));
    }
    if failures.iter().any(|crash| crash.message.starts_with("can't start new thread")) {
        let memory = engine.limits().describe(Limit::Memory);
        let host = "the host may limit threads (`ulimit -Hu`, or a container's limit on processes)";
        // failmap's own limit on threads ends a script before it can see this error.
        let message = match (outcome.incidents.limits.contains(&Limit::Memory), engine.is_confined()) {
            (true, _) => return Some(exceeded(engine, Limit::Memory)),
            (_, true) => format!("it could not start a thread: each stack counts towards {memory}, and {host}"),
            _ => format!("it could not start a thread: {host}"),
        };
        return Some(Abort::certain(Reason::Threads, message));
    }
    let limit = failures.iter().find_map(|crash| limit_behind(crash)).filter(|_| !engine.is_confined())?;
    let inherited = Limits::NONE.inherited(limit)?;
    Some(Abort::possible(limit.into(), format!("it exceeded {inherited}")))
}

fn by_limit(engine: &Engine, outcome: &Outcome, failures: &[&Crash]) -> Option<Abort> {
    if outcome.incidents.killed_from_outside {
        let message = "the system killed it, as it does when the machine or container runs out of memory".to_owned();
        return Some(Abort::possible(Reason::Memory, message));
    }
    // C code that runs out of memory or descriptors often fails in some other way.
    let failed_obscurely = outcome.exit_code < 0 || failures.iter().any(|crash| is_vague(crash));
    let reached = outcome.incidents.limits.first().copied().filter(|_| failed_obscurely);
    failures.iter().find_map(|crash| limit_behind(crash)).or(reached).map(|limit| exceeded(engine, limit))
}

fn by_refusal(outcome: &Outcome, exceptions: &[Raised], failures: &[&Crash]) -> Option<Abort> {
    let failures = || failures.iter().copied();
    let refusals = || outcome.incidents.refusals.iter().rev();
    let at_start = |crash| outcome.incidents.refusals_at_start.iter().find(|refusal| hides_module(refusal, crash));
    let caused = failures().find_map(|crash| refusals().find(|one| causes(one, crash)).or_else(|| at_start(crash)));
    // A script may raise an error of its own with the refusal's words in it.
    let quoted = || exceptions.iter().rev().find_map(|raised| refusals().find(|one| is_quoted(one, &raised.crash)));
    caused.or_else(quoted).map(|refusal| Abort::certain(Reason::Sandbox, format!("the sandbox refused to {refusal}")))
}

/// What may have changed the outcome, although no exception proves it.
fn by_indirect_evidence(engine: &Engine, outcome: &Outcome, failures: &[&Crash], has_result: bool) -> Option<Abort> {
    let Incidents { tried_to_raise, supervisor_read_failed, supervised, limits, .. } = &outcome.incidents;
    let by_sandbox = |message: &str| Some(Abort::possible(Reason::Sandbox, message.to_owned()));
    if let Some(limit) = *tried_to_raise {
        return Some(Abort::possible(limit.into(), format!("it tried to raise {}", engine.limits().describe(limit))));
    }
    if failures.iter().any(|crash| CANNOT_RAISE_LIMIT.contains(&&*crash.message)) {
        return by_sandbox("it tried to raise a resource limit past what the sandbox or the host allows");
    }
    if *supervisor_read_failed {
        return by_sandbox("this host keeps failmap from changing a file for it; `failmap doctor` says why");
    }
    let complains = || OUT_OF_MEMORY.iter().any(|words| outcome.stderr.to_display().contains(words));
    let is_out_of_memory = || !has_result && outcome.exit_code != 0 && !supervised && complains();
    // Also if the script caught the error: what it did next is not what it would do without the limit.
    if let Some(limit) = limits.first().copied().or_else(|| is_out_of_memory().then_some(Limit::Memory)) {
        return Some(Abort { certain: false, ..exceeded(engine, limit) });
    }
    // Python itself retries the calls that a signal can interrupt outside the sandbox.
    if *supervised && failures.iter().any(|crash| errno(crash) == Some(libc::EINTR)) {
        return by_sandbox("one of its signals interrupted a call that was waiting for the sandbox");
    }
    let crash = failures.iter().find(|crash| is_denial(crash) || !supervised && is_lookup(crash))?;
    by_sandbox(&format!("it was denied something in the sandbox: {}: {}", crash.exception, crash.message))
}

impl From<Limit> for Reason {
    fn from(limit: Limit) -> Self {
        match limit {
            Limit::Timeout => Self::Timeout,
            Limit::Memory => Self::Memory,
            Limit::Output => Self::OutputLimit,
            Limit::Disk | Limit::Files => Self::Disk,
            Limit::Threads | Limit::Processes => Self::Threads,
            Limit::Descriptors => Self::Descriptors,
        }
    }
}

fn errno(crash: &Crash) -> Option<i32> {
    crash.message.split_once("[Errno ")?.1.split_once(']')?.0.parse().ok()
}

fn limit_behind(crash: &Crash) -> Option<Limit> {
    match errno(crash) {
        Some(libc::ENOMEM) => Some(Limit::Memory),
        Some(libc::EMFILE) => Some(Limit::Descriptors),
        Some(libc::EFBIG | libc::ENOSPC | libc::EDQUOT) => Some(Limit::Disk),
        _ => crash.exception.ends_with("MemoryError").then_some(Limit::Memory),
    }
}

fn is_vague(crash: &Crash) -> bool {
    matches!(&*crash.exception, "ImportError" | "SystemError") || sqlite_cannot_open(crash)
}

fn sqlite_cannot_open(crash: &Crash) -> bool {
    crash.exception == "sqlite3.OperationalError" && crash.message.starts_with("unable to open")
}

fn is_denial(crash: &Crash) -> bool {
    matches!(errno(crash), Some(libc::EPERM | libc::EACCES | libc::EXDEV | libc::ENOSYS))
}

fn is_lookup(crash: &Crash) -> bool {
    matches!(&*crash.exception, "socket.gaierror" | "socket.herror") || errno(crash).is_some_and(|code| code < 0)
}

fn is_quoted(refusal: &Refusal, crash: &Crash) -> bool {
    is_denial(crash) && refusal.path().is_some_and(|path| crash.message.contains(&format!("'{}'", path.display())))
}

/// Whether the module that was not found lies in the folder that could not be listed.
fn hides_module(refusal: &Refusal, crash: &Crash) -> bool {
    let module = crash.message.split('\'').nth(1).and_then(|dotted| dotted.rsplit('.').next());
    let (Some(folder), Some(module), "ModuleNotFoundError") = (refusal.path(), module, &*crash.exception) else {
        return false;
    };
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().split('.').next() == Some(module))
}

fn causes(refusal: &Refusal, crash: &Crash) -> bool {
    let (exception, message) = (crash.exception.as_str(), crash.message.as_str());
    let Refusal::File(operation, path) = refusal else {
        // Only a call that the sandbox does not know by name is answered with ENOSYS.
        let is_absent = errno(crash) == Some(libc::ENOSYS) && matches!(refusal, Refusal::UnknownCall(_));
        let is_socket = *refusal == Refusal::Call(BlockedCall::OpenSocket);
        return errno(crash) == Some(libc::EPERM) || is_absent || is_lookup(crash) && is_socket;
    };
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    if is_denial(crash) {
        // Landlock answers EACCES or EXDEV. EPERM comes only from a change that failmap would have made.
        let fits = match errno(crash) {
            Some(libc::EPERM) => operation.changes_metadata(),
            code => code != Some(libc::ENOSYS),
        };
        // Some calls do not name their file in the error, and shared memory goes by another name.
        let names_none = !message.ends_with(['\'', '"']) && !refusal.is_routine();
        return fits && (message.contains(&*name) || name == "shm" || names_none);
    }
    match exception {
        _ if sqlite_cannot_open(crash) => !refusal.is_routine(),
        "OSError" if message == "out of pty devices" => name == "ptmx",
        "ModuleNotFoundError" => hides_module(refusal, crash),
        "ImportError" | "OSError" if message.contains("shared object") => message.contains(&*name),
        // Looking up a user or a group.
        _ => {
            matches!(&*name, "passwd" | "group")
                && ["getpw", "getgr", "No username"].iter().any(|call| message.contains(call))
        }
    }
}
