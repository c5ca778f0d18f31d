//! Decides each system call that the allowlist stopped, and notes what was refused.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use landlock::AccessFs;
use rustix::io::{Errno, Result};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use rustix::time::{ClockId, clock_gettime};

use super::access::OWN_MEMORY_MAP;
use super::allowlist::is_usual_open;
use super::call::{CallPath, FileChange, Syscall};
use super::confinement::{Confinement, Handover};
use super::layout::Layout;
use super::listener::{Listener, Notification, Reply};
use super::own::{OwnCodeRules, Request};
use super::process_tree::hard_limit_of;
use super::target::{Caller, CopiedPath, Pinned};
use super::{procfs, proxy};
use crate::sandbox::host::hard_limit;
use crate::sandbox::incident::SHARED_MEMORY;
use crate::sandbox::{BlockedCall, FileOperation, Incidents, Limit, MAX_TIMELINE, Refusal, Role, SCRIPT_NAME};

const KEPT_REFUSALS: usize = 16;
/// A free-threaded Python's allocator asks for an arena of about this size now and then, and does without it.
const ARENA: std::ops::Range<u64> = 1 << 30..(1 << 30) + (64 << 20);
/// An ordinary machine refuses this much as well, so a script that asks for it means to get a `MemoryError`.
const IMPOSSIBLE_BYTES: u64 = 1 << 39;

pub struct Supervisor {
    listener: Listener,
    /// The interpreter.
    pid: Pid,
    own: Option<OwnCodeRules>,
    confinement: Arc<Confinement>,
    layout: Arc<Layout>,
    /// Whether a watched record has yet to be opened. Refusals until then are Python's, and are kept apart.
    starting: bool,
    threads_started: u64,
    /// The script's limit on address space, which grows with its threads on a free-threaded Python.
    address_space: u64,
    /// Whether a SIGKILL would have to be another's: every signal is seen, and none was that.
    cannot_have_killed_itself: bool,
    bytes_written: u64,
    keeps_timeline: bool,
    incidents: Incidents,
}

impl Supervisor {
    /// `None` if the process was started without a listener.
    pub fn take_over(handover: Handover, child: Pid) -> io::Result<Option<Self>> {
        let Handover { channel: Some(channel), confinement, layout, role, tree } = handover else { return Ok(None) };
        let (listener, pid) = Listener::receive(&channel)?;
        let own = confinement.own.as_ref().zip(tree).map(|(shared, tree)| {
            let access = Arc::clone(&confinement.access);
            OwnCodeRules::new(shared, confinement.support, access, Arc::clone(&layout), tree, [child, pid])
        });
        Ok(Some(Self {
            listener,
            pid,
            address_space: confinement.limits.memory.0,
            confinement,
            layout,
            starting: role.is_watched() && own.is_none(),
            threads_started: 0,
            cannot_have_killed_itself: role.is_watched() || own.is_some(),
            own,
            bytes_written: 0,
            keeps_timeline: role == Role::Suite,
            incidents: Incidents { supervised: true, ..Incidents::default() },
        }))
    }

    /// Returns when the script has to be ended. Safe to cancel.
    pub async fn serve(&mut self) -> io::Result<Limit> {
        loop {
            let request = self.listener.next().await?;
            match self.answer(&request) {
                Ok(reply) => self.listener.reply(&request, reply),
                Err(limit) => return Ok(limit),
            }
        }
    }

    /// What a watched script had written when it exited; 0 for any other.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written
    }

    pub fn timeline(&self) -> &[(std::time::Duration, Refusal)] {
        &self.incidents.timeline
    }

    pub fn into_incidents(self, was_killed: bool) -> Incidents {
        let killed_by_child = self.own.as_ref().is_some_and(OwnCodeRules::has_killed_interpreter);
        Incidents {
            killed_from_outside: was_killed && self.cannot_have_killed_itself && !killed_by_child,
            ..self.incidents
        }
    }

    fn answer(&mut self, notification: &Notification) -> std::result::Result<Reply, Limit> {
        let caller = Caller { thread: notification.pid, ticket: self.listener.ticket(notification) };
        let (call, data) = (Syscall::decode(&notification.data), notification.data);
        let mut request = Request { number: data.nr.into(), arguments: data.args, caller, refusal: None };
        let reply = self.own.as_mut().and_then(|own| own.decide(&mut request, call));
        if let Some(refusal) = request.refusal {
            self.note(refusal);
        }
        reply.map_or_else(|| self.decide(call, caller), Ok)
    }

    /// The process that made a call. Any of its threads can stand for it in `/proc`.
    fn process_of(&self, caller: Caller) -> Pid {
        Pid::from_raw(caller.thread as i32).filter(|_| self.own.is_some()).unwrap_or(self.pid)
    }

    fn decide(&mut self, call: Syscall, caller: Caller) -> std::result::Result<Reply, Limit> {
        let (support, limits) = (self.confinement.support, self.confinement.limits);
        Ok(match call {
            Syscall::NewThread => {
                self.threads_started += 1;
                // An error would not do: the threads already started keep a crashed script alive.
                if self.threads_started > limits.threads
                    && procfs::thread_count(self.process_of(caller)) > limits.threads
                {
                    return Err(Limit::Threads);
                }
                self.raise_limit_for_thread();
                Reply::Continue
            }
            Syscall::Open(place, flags) if is_usual_open(flags, support) => {
                let _ = self.watch_open(caller, place, flags);
                self.watch_descriptors()
            }
            Syscall::Open(..) => self.forbid(BlockedCall::OpenWithUnusualFlags),
            Syscall::NewDescriptor => self.watch_descriptors(),
            Syscall::Map(bytes) => {
                let is_optional = self.starting || self.confinement.thread_reserve > 0 && ARENA.contains(&bytes);
                let is_too_much = || match self.own {
                    None => procfs::address_space(self.pid).saturating_add(bytes) > self.address_space,
                    Some(_) => {
                        procfs::data_size(self.process_of(caller)).saturating_add(bytes)
                            > self.confinement.address_space(limits.threads)
                    }
                };
                if !is_optional && bytes < IMPOSSIBLE_BYTES && is_too_much() {
                    self.incidents.limits.insert(Limit::Memory);
                }
                Reply::Continue
            }
            Syscall::Resize(length) => {
                self.incidents.limits.extend((length > limits.disk.0).then_some(Limit::Disk));
                Reply::Continue
            }
            Syscall::Exit => {
                self.bytes_written = procfs::bytes_written(self.pid);
                Reply::Continue
            }
            Syscall::Signal { task, signal } if self.is_self(task) => {
                self.cannot_have_killed_itself &= signal != libc::SIGKILL;
                self.incidents.may_have_signalled_itself = true;
                Reply::Continue
            }
            Syscall::Signal { .. } => self.forbid(BlockedCall::SignalProcess),
            Syscall::Entry(place, operation) => {
                // The kernel answers "it exists" before Landlock is asked.
                if let Ok(target) = caller.target(place)
                    && (operation != FileOperation::Create || target.pin().is_err())
                {
                    let _ = self.own_entry(&target, operation);
                }
                Reply::Continue
            }
            Syscall::Rename(from, to, flags) => self.relocate(caller, from, to, Some(flags)),
            Syscall::Link(from, to) => self.relocate(caller, from, to, None),
            Syscall::Change(place, change) => {
                let changed = self.change(caller, place, change);
                self.finish_for(caller, changed)
            }
            // From any other thread it would shed the signal that ends the script with failmap.
            Syscall::Execute(place) if caller.thread == self.pid.as_raw_pid() as u32 => {
                let _ =
                    caller.target(place).and_then(|target| self.watch(&target, AccessFs::Execute, FileOperation::Run));
                Reply::Continue
            }
            Syscall::Execute(_) => self.forbid(BlockedCall::ExecuteFromThread),
            Syscall::OnTask(task, _) if procfs::has_thread(self.pid, task) => Reply::Continue,
            Syscall::SetLimit { task, resource, address } if task == 0 || procfs::has_thread(self.pid, task) => {
                self.incidents.may_have_signalled_itself |= resource == Resource::Cpu as u32;
                self.watch_limit(caller, resource, address);
                Reply::Continue
            }
            Syscall::SetLimit { .. } => self.forbid(BlockedCall::LimitProcess),
            Syscall::ListAttributes => Reply::Finished(Ok(())),
            Syscall::CloneFile => Reply::Finished(Err(Errno::OPNOTSUPP)),
            Syscall::OnTask(_, call) | Syscall::Forbidden(call) => self.forbid(call),
            Syscall::Unknown(number) => {
                self.note(Refusal::UnknownCall(number));
                Reply::Finished(Err(Errno::PERM))
            }
            Syscall::TooNew(number) => {
                self.note(Refusal::UnknownCall(number));
                Reply::Finished(Err(Errno::NOSYS))
            }
        })
    }

    fn raise_limit_for_thread(&mut self) {
        if self.confinement.thread_reserve == 0 || self.own.is_some() {
            return;
        }
        let wanted = self.confinement.address_space(procfs::thread_count(self.pid));
        let max = self.confinement.address_space(self.confinement.limits.threads);
        let limit = Rlimit { current: Some(wanted), maximum: Some(max) };
        if wanted > self.address_space && prlimit(Some(self.pid), Resource::As, limit).is_ok() {
            self.address_space = wanted;
        }
    }

    /// Notes a limit of ours that the kernel is about to keep the script from raising.
    fn watch_limit(&mut self, caller: Caller, resource: u32, address: u64) {
        let limits = &self.confinement.limits;
        let ours = [
            (self.confinement.memory, Limit::Memory, self.confinement.address_space(limits.threads)),
            (Resource::Fsize, Limit::Disk, limits.disk.0 + 1),
            (Resource::Nofile, Limit::Descriptors, limits.descriptors),
        ];
        let mut wanted = [[0; 8]; 2];
        if caller.read(address, wanted.as_flattened_mut()).is_err() {
            return;
        }
        if let Some(fixed) = [Resource::Core, Resource::Nproc].into_iter().find(|fixed| *fixed as u32 == resource)
            && self.own.is_some()
            && hard_limit_of(caller.thread as i32, fixed).is_some_and(|present| {
                (present.saturating_add(1)..=hard_limit(fixed)).contains(&u64::from_ne_bytes(wanted[1]))
            })
        {
            self.note(Refusal::Call(BlockedCall::RaiseFixedLimit));
        }
        if let Some((resource, limit, max)) = ours.into_iter().find(|(ours, ..)| *ours as u32 == resource)
            && wanted.into_iter().any(|value| u64::from_ne_bytes(value) > max)
        {
            self.incidents.tried_to_raise = Some(limit);
            let host_allows = wanted.into_iter().all(|value| u64::from_ne_bytes(value) <= hard_limit(resource));
            if self.own.is_some() && host_allows {
                self.note(Refusal::Call(BlockedCall::RaiseLimit));
            }
        }
    }

    /// Answers a call that failmap made, or could not make, on the script's behalf.
    fn finish_for(&mut self, caller: Caller, result: Result<()>) -> Reply {
        self.incidents.supervisor_read_failed |= result == Err(Errno::PERM) && caller.has_closed_memory();
        Reply::Finished(result)
    }

    /// A script is alone in its process group.
    fn is_self(&self, task: i32) -> bool {
        task == 0 || task == -self.pid.as_raw_pid() || procfs::has_thread(self.pid, task)
    }

    fn change(&mut self, caller: Caller, place: CallPath, change: FileChange) -> Result<()> {
        let operation = match change {
            FileChange::Mode(_) => FileOperation::ChangeMode,
            FileChange::Owner(..) => FileOperation::ChangeOwner,
            FileChange::Times(_) => FileOperation::ChangeTimes,
            FileChange::Length(_) => FileOperation::Truncate,
        };
        let target = caller.target(place)?;
        let file = self.own(target.pin()?, &target, operation)?;
        proxy::change(&file, change, caller, &self.confinement.limits).inspect_err(|&errno| match errno {
            Errno::PERM => self.note_file(operation, self.name_of(&target, &file.location)),
            Errno::FBIG => self.incidents.limits.extend([Limit::Disk]),
            _ => {}
        })
    }

    /// A rename with its flags, or else a link. It is made here only if Landlock would refuse it
    /// for crossing directories; otherwise the checks serve only to note a refusal.
    fn relocate(&mut self, caller: Caller, from: CallPath, to: CallPath, rename: Option<u32>) -> Reply {
        let by_proxy = !self.confinement.support.covers_moves();
        let mut attempt = || {
            let (from, to) = (caller.target(from)?, caller.target(to)?);
            match rename {
                Some(flags) => {
                    let (from, to) =
                        (self.own_entry(&from, FileOperation::Move)?, self.own_entry(&to, FileOperation::Create)?);
                    if by_proxy { proxy::rename(from, to, flags) } else { Ok(()) }
                }
                None => {
                    let (file, to) = (
                        self.own(from.pin()?, &from, FileOperation::Link)?,
                        self.own_entry(&to, FileOperation::Create)?,
                    );
                    if by_proxy { proxy::link(&file, to) } else { Ok(()) }
                }
            }
        };
        let result = attempt();
        if by_proxy { self.finish_for(caller, result) } else { Reply::Continue }
    }

    fn watch_open(&mut self, caller: Caller, place: CallPath, flags: i32) -> Result<()> {
        // Where paths cannot be read, the opening of the script would never be seen.
        let target = caller.target(place).inspect_err(|_| self.starting &= !caller.has_closed_memory())?;
        self.starting &= !target.spelled.ends_with(SCRIPT_NAME);
        let is_memory_map = self.confinement.access.needs_memory_map && target.spelled.as_os_str() == OWN_MEMORY_MAP;
        if is_memory_map || flags & libc::O_PATH != 0 {
            return Ok(());
        }
        let watched = match flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) {
            0 if flags & libc::O_DIRECTORY != 0 => self.watch(&target, AccessFs::ReadDir, FileOperation::List),
            0 => self.watch(&target, AccessFs::ReadFile, FileOperation::Read),
            _ => self.watch(&target, AccessFs::WriteFile, FileOperation::Write),
        };
        match watched {
            Err(Errno::NOENT) if flags & libc::O_CREAT != 0 => self.own_entry(&target, FileOperation::Create).map(drop),
            other => other,
        }
    }

    /// Notes the refusal that Landlock is about to make, if any.
    fn watch(&mut self, target: &CopiedPath, right: AccessFs, operation: FileOperation) -> Result<()> {
        let file = target.pin()?;
        let owned = right != AccessFs::Execute && self.is_own(&file);
        // A pipe has no location, and Landlock lets it be.
        if !owned && file.location.is_absolute() && !self.confinement.access.permits(&file.location, right) {
            self.note_file(operation, target.spelled.clone());
        }
        Ok(())
    }

    fn watch_descriptors(&mut self) -> Reply {
        if !self.starting && procfs::descriptor_count(self.pid) + 1 >= self.confinement.limits.descriptors {
            self.incidents.limits.insert(Limit::Descriptors);
        }
        Reply::Continue
    }

    fn is_own(&self, file: &Pinned) -> bool {
        let is_kept_for_it = |own: &OwnCodeRules| {
            file.location.parent() == Some(&self.layout.redirected) || own.has_terminal(&file.location)
        };
        self.layout.is_writable(&file.location) || self.own.as_ref().is_some_and(is_kept_for_it)
    }

    /// What a refusal calls the file at `location`.
    fn name_of(&self, target: &CopiedPath, location: &Path) -> PathBuf {
        match self.own {
            Some(_) => self.layout.original(location),
            None if target.spelled.as_os_str().is_empty() => location.to_owned(),
            None => target.spelled.clone(),
        }
    }

    fn own(&mut self, file: Pinned, target: &CopiedPath, operation: FileOperation) -> Result<Pinned> {
        if self.is_own(&file) {
            return Ok(file);
        }
        self.note_file(operation, self.name_of(target, &file.location));
        Err(Errno::ACCESS)
    }

    fn own_entry<'a>(&mut self, target: &'a CopiedPath, operation: FileOperation) -> Result<proxy::FolderEntry<'a>> {
        let (parent, name) = target.pin_parent()?;
        if self.layout.is_writable(&parent.location) {
            return Ok((parent, name));
        }
        self.note_file(operation, self.name_of(target, &parent.location.join(name)));
        Err(Errno::ACCESS)
    }

    fn forbid(&mut self, call: BlockedCall) -> Reply {
        self.note(Refusal::Call(call));
        Reply::Finished(Err(Errno::PERM))
    }

    fn note_file(&mut self, operation: FileOperation, path: PathBuf) {
        // The C library picks a random name there, and a verdict must read the same in every run.
        if operation == FileOperation::Create && path.starts_with(SHARED_MEMORY) && self.own.is_none() {
            self.note(Refusal::File(FileOperation::CreateSharedMemory, SHARED_MEMORY.into()));
        } else {
            self.note(Refusal::File(operation, path));
        }
    }

    fn note(&mut self, refusal: Refusal) {
        // Routine refusals must not crowd out the others.
        let room = if refusal.is_routine() { MAX_TIMELINE / 2 } else { MAX_TIMELINE };
        if self.keeps_timeline && !self.starting && self.incidents.timeline.len() < room {
            let now = clock_gettime(ClockId::Monotonic);
            self.incidents.timeline.push((now.try_into().unwrap_or_default(), refusal.clone()));
        }
        let kept = if self.starting { &mut self.incidents.refusals_at_start } else { &mut self.incidents.refusals };
        kept.retain(|earlier| *earlier != refusal);
        if kept.len() == KEPT_REFUSALS {
            kept.remove(0);
        }
        kept.push(refusal);
    }
}
