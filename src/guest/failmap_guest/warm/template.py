"""A template: a started interpreter that forks on request, and never reads a script itself.

The first one starts as `case.py` in the folder that its descendants use, so that its paths and
flags are a script's. Standard input is a socket to failmap, which sends the words that
`child_setup` makes. All templates of one tree share that socket, so each sleeps until a signal
says that the next request is for it. Numbers are eight bytes, little-endian.

    child            a fork that runs the script in case.py     answers with its process id
    worker           a fork that failmap rewinds for each       answers with its process id, then a block
    template NAMES   a fork that imports those, then serves     answers with its process id, then reports ready

A template reports that it is ready by sending a length, and then the names of its loaded modules. A
worker's block is the start and end of the memory that it clears by itself.

It imports only what every interpreter has loaded or built in, and the scripts' own modules.
"""

import _imp
import _signal  # type: ignore[import-not-found]
import atexit
import gc
import marshal
import os
import sys

from .guards import Guards
from .heap import PAGE, Reserve, fill_object_holes, start_heap_on_huge_page
from .native import Address, Long, Reference, address_of, long_bytes, syscall

CONTROL = 3
WAKE = [_signal.SIGUSR1]
PR_SET_PDEATHSIG, PR_SET_THP_DISABLE, SECCOMP_SET_MODE_FILTER = 1, 41, 1
# Arranging the heap makes forks faster, and pays for itself after about this many.
FORKS_BEFORE_ARRANGING = 8
# Written to stderr, before a reason, when the run might differ from a fresh one. failmap then uses the fresh engine.
DECLINED = b"\0declined:"
UNUSUAL_ENDING = "it ends in an unusual way"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FunctionType
    from typing import NoReturn
else:  # A script that has not imported `types` must not find it loaded.
    FunctionType = type(lambda: None)


class TooDeep(RecursionError):
    """Replaces the interpreter's own error: how deep a script gets depends on the frames beneath it."""

    def __new__(cls, *arguments: object) -> "TooDeep":
        decline("it recurses nearly to the limit")


def send_numbers(*numbers: int, rest: bytes = b"") -> None:
    os.write(CONTROL, b"".join([number.to_bytes(8, "little", signed=True) for number in numbers]) + rest)


def seed_random() -> None:
    """Do what importing `random` does in each fresh interpreter."""
    if "random" in sys.modules:
        sys.modules["random"].seed()


class Filter:
    """A seccomp program, laid out ahead so that installing it allocates next to nothing."""

    def __init__(self, seccomp: str, program: str) -> None:
        self.steps = Address(bytes.fromhex(program))
        # A `struct sock_fprog`: the number of 8-byte steps, and their address.
        header = long_bytes(len(program) // 16) + bytes(memoryview(self.steps))
        self.call = (Long(int(seccomp)), Long(SECCOMP_SET_MODE_FILTER), Long(0), header) if program else ()

    def install(self) -> None:
        if self.call and syscall(*self.call):
            decline("it could not be confined")


class Template:
    def __init__(self, main_namespace: "dict[str, object]", loaded_at_start: "set[str]", is_linked: bool) -> None:
        os.dup2(0, CONTROL)
        # A script of a pair talks to failmap through the socket, while no template is listening.
        if not is_linked:
            null = os.open(os.devnull, os.O_RDONLY)
            os.dup2(null, 0)
            os.close(null)
        prctl, seccomp, clone, flags, for_child, for_worker = os.read(CONTROL, 1 << 16).decode().split(" ")
        self.child_filter, self.worker_filter = Filter(seccomp, for_child), Filter(seccomp, for_worker)
        # Not `os.fork`, which would make the template the parent, and run hooks that a fresh run does not.
        self.clone = Long(int(clone)), Long(int(flags)), *[Long(0)] * 4
        self.die_with_failmap = Long(int(prctl)), Long(PR_SET_PDEATHSIG), Long(_signal.SIGKILL)
        self.no_huge_pages = Long(int(prctl)), Long(PR_SET_THP_DISABLE), Long(1), *[Long(0)] * 3
        self.failmap, self.is_linked = os.getppid(), is_linked
        self.forks = 0
        _signal.pthread_sigmask(_signal.SIG_BLOCK, WAKE)

        self.guards = Guards(decline)
        for name in {"_ctypes", "_signal", "atexit", "gc"} - loaded_at_start:
            del sys.modules[name]
        self.script_path = str(main_namespace["__file__"])
        self.main = type(sys)("__main__")
        vars(self.main).update({name: value for name, value in main_namespace.items() if name[:2] == "__"})
        vars(self.main).update(__doc__=None)
        self.keep_alive, sys.modules["__main__"] = sys.modules["__main__"], self.main
        # The first call builds the syntax tree's types, which no child should pay for.
        compile("", "", "exec")
        # A script that comes near the limit is declined, even if it catches every exception.
        sys.setrecursionlimit(sys.getrecursionlimit() * 9 // 10)
        Reference.from_address(address_of("PyExc_RecursionError")).value = TooDeep

    def report_ready(self) -> None:
        if len(sys._current_frames()) > 1 or sys.gettrace() or sys.getprofile():
            sys.exit("something starts a thread or a tracer at start-up")
        sys.stdout.flush()
        gc.collect()
        gc.freeze()
        self.forks = 0
        names = " ".join(sys.modules).encode(errors="replace")
        send_numbers(len(names), rest=names)

    def serve(self) -> None:
        """Return only in a confined process that is to run the script."""
        self.report_ready()
        while True:
            _signal.sigwait(WAKE)
            request, *modules = os.read(CONTROL, PAGE).decode().split(" ")
            self.forks += request == "child"
            if request == "child" and self.forks == FORKS_BEFORE_ARRANGING:
                fill_object_holes()
                start_heap_on_huge_page()
            if not self.fork():
                continue
            if request != "template":
                return self.become_worker() if request == "worker" else self.become_child()
            for module in modules:
                __import__(module)
            self.report_ready()

    def fork(self) -> bool:
        """Whether this is the new process."""
        child = syscall(*self.clone)
        if child < 0:
            send_numbers(child)
        if child:
            return False
        send_numbers(os.getpid())
        if syscall(*self.die_with_failmap) or os.getppid() != self.failmap:
            decline("its warm process was lost")
        return True

    def close_control_socket(self) -> None:
        os.close(CONTROL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, WAKE)

    def become_child(self) -> None:
        self.close_control_socket()
        self.child_filter.install()

    def become_worker(self) -> None:
        """Return once for each script: failmap rewinds the process to the moment of the fork below."""
        # The kernel may replace a zeroed part of a huge page with the shared page of zeros, which looks unwritten.
        if syscall(*self.no_huge_pages):
            os._exit(1)
        # A new C library maps a page for its first random bytes.
        os.urandom(1)
        reserve = self.reserve = Reserve(self.is_linked)
        send_numbers(reserve.block.value, reserve.block.value + reserve.length.value)
        _signal.sigwait(WAKE)  # From here on failmap traces it.
        self.close_control_socket()
        gc.collect()
        gc.freeze()
        fill_object_holes()
        if syscall(*self.clone):
            self.worker_filter.install()
            os._exit(0)
        reserve.release()

    def load_script(self) -> FunctionType:
        seed_random()
        # A file object would make twice as many system calls.
        file = os.open(self.script_path, os.O_RDONLY)
        # `precompiled.rs` may have put the code after the source.
        source, _, compiled = os.pread(file, os.lseek(file, 0, os.SEEK_END), 0).partition(b"\0")
        os.close(file)
        if not compiled:
            return FunctionType(compile(source, self.script_path, "exec", dont_inherit=True), vars(self.main))
        code = marshal.loads(bytes.fromhex(compiled.decode()))
        _imp._fix_co_filename(code, self.script_path)  # type: ignore[attr-defined]
        return FunctionType(code, vars(self.main))


def decline(reason: str) -> "NoReturn":
    os.write(2, DECLINED + reason.encode())
    os._exit(1)


def exit_code_for(ending: BaseException, guards: Guards) -> int:
    """Report an uncaught exception as the interpreter would."""
    guards.after_script()
    if type(ending) is SystemExit:
        code = 0 if ending.code is None else ending.code
        if isinstance(code, int) and -256 <= code <= 256:
            return code
    elif isinstance(ending, Exception) and not isinstance(ending, (MemoryError, RecursionError, OSError, SystemExit)):
        # Not by assignment, which the exception's class could notice.
        BaseException.with_traceback(ending, ending.__traceback__ and ending.__traceback__.tb_next)
        sys.excepthook(type(ending), ending, ending.__traceback__)
        return 1
    decline(UNUSUAL_ENDING)


def main(
    main_namespace: "dict[str, object]", loaded_at_start: "set[str]", link: "Callable[[], None] | None"
) -> "NoReturn":
    """Serve requests, and then run the script in each fork that was made for one."""
    template = Template(main_namespace, loaded_at_start, link is not None)
    # Only now, since the guards change types, which undoes what the interpreter has specialized.
    if link:
        link()
    template.serve()
    guards = template.guards
    try:
        script = template.load_script()
        guards.before_script(vars(template.main))
        try:
            script()
        except BaseException as error:
            exit_code = exit_code_for(error, guards)
        else:
            exit_code = exit_code_for(SystemExit(), guards)
        atexit._run_exitfuncs()  # A package may have registered one at start-up.
        guards.free_script_objects()
        os._exit(exit_code)
    finally:
        decline(UNUSUAL_ENDING)
