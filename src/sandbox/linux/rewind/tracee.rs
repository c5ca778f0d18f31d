//! `ptrace`, as far as rewinding needs it. Only the thread that seized a process may use it.

use std::io;
use std::ops::Range;

use libc::{c_int, c_uint};
use rustix::process::Pid;

/// Sets of registers are numbered by the `NT_` constants of `elf.h`.
const GENERAL_REGISTERS: c_int = 1;
/// With the floating-point and vector registers and the thread pointer, which every kernel must hand over.
const REQUIRED_REGISTERS: &[c_int] =
    if cfg!(target_arch = "x86_64") { &[GENERAL_REGISTERS, 0x202] } else { &[GENERAL_REGISTERS, 2, 0x401] };
/// Those that only some processors have: the shadow stack; or Arm's matrix array, floating-point
/// mode and permission overlay.
const OPTIONAL_REGISTERS: &[c_int] = if cfg!(target_arch = "x86_64") { &[0x204] } else { &[0x40C, 0x40E, 0x40F] };
/// More than the largest set, which is Arm's matrix array.
const MAX_REGISTER_BYTES: usize = 128 << 10;
/// The `si_code` of a SIGSYS that a filter raised.
const SYS_SECCOMP: c_int = 1;

/// The libc crate does not define this request for every target.
const PTRACE_GET_RSEQ_CONFIGURATION: c_uint = 0x420F;
/// The offsets of `rseq_cs` and `flags` in `struct rseq`. The kernel owns the fields before and after them.
const RSEQ_USER_FIELDS: Range<usize> = 8..20;

/// The kernel's `ptrace_rseq_configuration`.
#[repr(C)]
#[derive(Default)]
struct RseqConfiguration {
    address: u64,
    size: u32,
    rest: [u32; 3],
}

/// `siginfo_t` as it is laid out for SIGSYS.
#[repr(C)]
#[derive(Clone, Copy)]
struct Trap {
    signal: c_int,
    data: c_int,
    code: c_int,
    address: usize,
    call: c_int,
    rest: [u8; 100],
}
const _: () = assert!(size_of::<Trap>() >= size_of::<libc::siginfo_t>());

/// Why a traced process is not running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// It asked to exit with this code, and was held back.
    Exit(i32),
    /// It is about to make a call that rewinding does not undo.
    LastingCall,
    /// It made a child with this id, which is traced too.
    Forked(i32),
    /// It is such a child, and has not run yet.
    Born,
    /// It got some other signal, or is dead.
    Lost,
}

/// Every register that a process can change, in the kernel's own layout.
pub struct Registers(Vec<(c_int, Vec<u8>)>);

#[derive(Clone, Copy)]
pub struct Tracee(pub Pid);

impl Tracee {
    /// The kernel kills the process, and any child of it, when the calling thread ends.
    pub fn seize(pid: Pid) -> io::Result<Self> {
        let options = libc::PTRACE_O_EXITKILL | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACESECCOMP;
        // SAFETY: this request takes no pointer.
        unsafe { Self(pid).request(libc::PTRACE_SEIZE as c_uint, 0, options as usize) }?;
        Ok(Self(pid))
    }

    /// Lets it run, without the signal for which it may have stopped.
    pub fn resume(self) -> io::Result<()> {
        // SAFETY: this request takes no pointer.
        unsafe { self.request(libc::PTRACE_CONT as c_uint, 0, 0) }
    }

    /// Leaves a dead process for its owner to reap.
    pub fn wait(self) -> io::Result<Stop> {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let options = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
        let status = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(self.0), options))?;
        let Some(cause) = status.and_then(|status| status.trapping_signal()) else { return Ok(Stop::Lost) };
        Ok(match (cause >> 8, cause & 0xFF) {
            (0, libc::SIGSYS) => {
                let trap: Trap = self.fetch(libc::PTRACE_GETSIGINFO as c_uint)?;
                // A filter that failmap inherited, such as a container's, may trap other calls.
                let is_exit = trap.code == SYS_SECCOMP && trap.call == libc::SYS_exit_group as c_int;
                if is_exit { Stop::Exit(trap.data) } else { Stop::Lost }
            }
            (libc::PTRACE_EVENT_SECCOMP, _) => Stop::LastingCall,
            (libc::PTRACE_EVENT_FORK, _) => {
                Stop::Forked(self.fetch::<libc::c_ulong>(libc::PTRACE_GETEVENTMSG as c_uint)? as i32)
            }
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Stop::Born,
            _ => Stop::Lost,
        })
    }

    pub fn registers(self) -> io::Result<Registers> {
        let read = |&set: &c_int| self.read_set(set, MAX_REGISTER_BYTES).map(|bytes| (set, bytes));
        let mut sets = REQUIRED_REGISTERS.iter().map(read).collect::<io::Result<Vec<_>>>()?;
        sets.extend(OPTIONAL_REGISTERS.iter().flat_map(read));
        Ok(Registers(sets))
    }

    pub fn set_registers(self, registers: &Registers) -> io::Result<()> {
        for (set, bytes) in &registers.0 {
            let mut span = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
            let span = (&raw mut span).expose_provenance();
            // SAFETY: the kernel only reads the bytes of the span.
            unsafe { self.request(libc::PTRACE_SETREGSET as c_uint, *set as usize, span) }?;
            // A program can flip a few of the processor's flags that its tracer cannot.
            if *set == GENERAL_REGISTERS && self.read_set(*set, bytes.len())? != *bytes {
                return Err(io::Error::other("the kernel kept some of them"));
            }
        }
        Ok(())
    }

    /// The addresses of the `rseq` fields that only the kernel may write, such as the number of the current processor.
    pub fn kernel_rseq_fields(self) -> io::Result<Vec<Range<usize>>> {
        let mut area = RseqConfiguration::default();
        let answer = (&raw mut area).expose_provenance();
        // SAFETY: the kernel writes no more than the given size.
        match unsafe { self.request(PTRACE_GET_RSEQ_CONFIGURATION, size_of::<RseqConfiguration>(), answer) } {
            // A kernel that was built without `rseq` does not know the request.
            Err(error) if error.raw_os_error() == Some(libc::EIO) => return Ok(Vec::new()),
            result => result?,
        }
        let (start, size) = (area.address as usize, area.size as usize);
        if size == 0 {
            return Ok(Vec::new());
        }
        Ok(vec![start..start + RSEQ_USER_FIELDS.start, start + RSEQ_USER_FIELDS.end..start + size])
    }

    fn read_set(self, set: c_int, max_bytes: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0u8; max_bytes];
        let mut span = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel writes within the span, and shortens it to what it wrote.
        unsafe { self.request(libc::PTRACE_GETREGSET as c_uint, set as usize, (&raw mut span).expose_provenance()) }?;
        Ok(bytes[..span.iov_len].to_vec())
    }

    fn fetch<Plain: Copy>(self, request: c_uint) -> io::Result<Plain> {
        // SAFETY: both callers name the type that their request fills in, which is plain numbers.
        unsafe {
            let mut answer: Plain = std::mem::zeroed();
            self.request(request, 0, (&raw mut answer).expose_provenance()).map(|()| answer)
        }
    }

    /// # Safety
    /// If the request takes `data` as an address, it must be valid for that request.
    unsafe fn request(self, request: c_uint, address: usize, data: usize) -> io::Result<()> {
        // SAFETY: the caller vouches for `data`.
        match unsafe { libc::syscall(libc::SYS_ptrace, request as usize, self.0.as_raw_pid() as usize, address, data) }
        {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}
