"""Keeps the files that a fixture hands over alike in the two processes, each of which has a scratch folder of its own.

The fixture hands over a file or a folder by naming it: in a value that crosses, or by making it the working directory.
The files that the implementation names are handed over too. The sample's changes and its new files come back. Only
regular files and folders cross, so no link can lead one process to the other's files.

Each message starts with one more token, which lists the changes.
"""

# By name, since a fixture may patch the modules.
from _io import FileIO
from os import chdir, chmod, environ, getcwd, listdir, lstat, mkdir, rmdir, unlink, utime
from os.path import dirname, join, normpath
from stat import S_IMODE, S_ISDIR, S_ISREG

TYPE_CHECKING = False
if TYPE_CHECKING:
    # The mode, the time of the last change, and the content. A folder has neither time nor content.
    File = tuple[int, int, bytes]

# Stands for the scratch folder in a message. No other text holds these characters for private use.
ROOT_MARK = "\ue000scratch\ue001"
ROOT = dirname(environ.get("HOME", ""))
WORK, HOME = join(ROOT, "work"), join(ROOT, "home")
SCRIPT = join(WORK, "case.py")
MAX_PATH_LENGTH = 4096
DELETED: "File" = (0, 0, b"")
# As the mode of an entry, it makes the path the working directory.
CURRENT = -1


class Files:
    """The sample's end, which offers every file and takes every change."""

    def __init__(self) -> None:
        # What the other process is known to have.
        self.known: dict[str, File] = {}

    def present(self, text: str) -> "dict[str, File]":
        found: dict[str, File] = {}
        for folder in WORK, HOME:
            add_tree(folder, found)
        return found

    def accepts(self, path: str, file: "File") -> bool:
        return True

    def changes(self, text: str) -> "list[tuple[str, File]]":
        before, self.known = self.known, self.present(text)
        gone = [(path, DELETED) for path in sorted(before, reverse=True) if path not in self.known]
        return gone + [(path, file) for path, file in sorted(self.known.items()) if before.get(path) != file]

    def wrap(self, text: str) -> str:
        entries = [
            f"{path[len(ROOT) :].encode('utf-8', 'surrogateescape').hex()},{mode},{time},{content.hex()}"
            for path, (mode, time, content) in self.changes(text)
        ]
        return " ".join(entries) + "\0" + text.replace(ROOT, ROOT_MARK)

    def unwrap(self, text: str) -> str:
        entries, _, text = text.partition("\0")
        for entry in entries.split():
            name, mode, time, content = entry.split(",")
            path = ROOT + bytes.fromhex(name).decode("utf-8", "surrogateescape")
            file = int(mode), int(time), bytes.fromhex(content)
            if self.accepts(path, file):
                write(path, file)
                if file[0] != CURRENT:
                    self.known[path] = read(path)
                    if self.known[path] == DELETED:
                        del self.known[path]
        return text.replace(ROOT_MARK, ROOT)


class FixtureFiles(Files):
    def __init__(self, names: "list[str]", is_read_only: bool) -> None:
        """`names` are those in the implementation. With `is_read_only`, the sample can only change its own files."""
        super().__init__()
        self.names, self.is_read_only = names, is_read_only
        self.named: set[str] = set()
        # A name that the sample has sent hands nothing over when a function of the fixture gives it back.
        self.heard: set[str] = set()
        self.made: set[str] = set()
        self.first_folder = self.folder = getcwd()
        self.was_changed = False

    def present(self, text: str) -> "dict[str, File]":
        self.named |= paths_in(text) - self.heard | paths_in("\0s".join(["", *self.names]))
        if getcwd() != self.first_folder and is_inside(getcwd()):
            self.named.add(getcwd())
        found: dict[str, File] = {}
        for path in self.named:
            add_tree(path, found)
            while is_inside(dirname(path)):
                path = dirname(path)
                found[path] = read(path)
        # Once the fixture has written to a file of the sample's, it may hold an expected value.
        self.made = {path for path in self.made if read(path) == self.known.get(path)}
        found.update({path: self.known[path] for path in self.made})
        return {path: file for path, file in found.items() if file != DELETED and path not in (WORK, HOME)}

    def changes(self, text: str) -> "list[tuple[str, File]]":
        changes = super().changes(text)
        if self.folder != getcwd() and is_inside(getcwd()):
            self.folder = getcwd()
            changes.append((self.folder, (CURRENT, 0, b"")))
        return changes

    def accepts(self, path: str, file: "File") -> bool:
        if path != normpath(path) or not is_inside(path) or path == SCRIPT or file[0] == CURRENT:
            raise ValueError(path)
        self.was_changed = True
        if not exists(path):
            self.made.add(path)
        if self.is_read_only and path in self.known and path not in self.made:
            self.known[path] = file
            return False
        return path in self.made or path in self.known

    def unwrap(self, text: str) -> str:
        text = super().unwrap(text)
        self.heard |= paths_in(text)
        return text


def is_inside(path: str) -> bool:
    return (path + "/").startswith((WORK + "/", HOME + "/"))


def paths_in(text: str) -> "set[str]":
    """The places in the scratch folder that the strings of a message could name."""
    folder = getcwd()
    names = [token[1:] for token in text.split("\0") if token[:1] == "s" and 1 < len(token) < MAX_PATH_LENGTH]
    return {path for path in (normpath(join(folder, name)) for name in names) if is_inside(path)}


def exists(path: str) -> bool:
    try:
        lstat(path)
    except OSError:
        return False
    return True


def read(path: str) -> "File":
    try:
        status = lstat(path)
    except (OSError, ValueError):
        return DELETED
    if not S_ISREG(status.st_mode):
        return (status.st_mode, 0, b"") if S_ISDIR(status.st_mode) else DELETED
    try:
        with FileIO(path) as file:
            return status.st_mode, status.st_mtime_ns, file.readall()
    except OSError:
        return status.st_mode, status.st_mtime_ns, b""


def add_tree(top: str, found: "dict[str, File]") -> None:
    pending = [top]
    while pending:
        path = pending.pop()
        file = DELETED if path == SCRIPT else read(path)
        if file != DELETED and path not in (WORK, HOME):
            found[path] = file
        try:
            pending += [join(path, name) for name in (listdir(path) if S_ISDIR(file[0]) else ())]
        except OSError:
            continue


def write(path: str, file: "File") -> None:
    """A change that the system refuses is left out, as the other process would have been refused too."""
    (mode, time, content), old = file, read(path)
    try:
        if mode == CURRENT:
            return chdir(path)
        if old != DELETED and (file == DELETED or S_ISDIR(mode) != S_ISDIR(old[0])):
            (rmdir if S_ISDIR(old[0]) else unlink)(path)
        if S_ISDIR(mode) and not exists(path):
            mkdir(path)
        elif S_ISREG(mode) and (old == DELETED or old[1:] != file[1:]):
            # In place, since the fixture may hold it open.
            with FileIO(path, "w") as stream:
                while content:
                    content = content[stream.write(content) :]
            utime(path, ns=(time, time))
        # A folder stays open to its owner, or its files could not follow.
        wanted = S_IMODE(mode) & 0o777 | (0o700 if S_ISDIR(mode) else 0)
        if file != DELETED and S_IMODE(lstat(path).st_mode) != wanted:
            chmod(path, wanted)
    except OSError:
        return
