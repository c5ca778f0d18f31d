"""Arranges a template's heap, so that a script in one of its forks touches few pages."""

from .native import Long, c_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, MADV_HUGEPAGE = -1, -3, 14
PAGE, HUGE_PAGE = 4 << 10, 2 << 20
# Compiling a script of 5 KB takes about this much of the heap.
BLOCK_BYTES = 1 << 20
# A sample is short, and a fixture comes compiled.
LINKED_BLOCK_BYTES = 1 << 18
# How many free blocks of one size to fill at most, and the largest header that an allocator puts between two blocks.
MAX_HOLES, HEADER_BYTES = 1000, 24


def fill_holes(allocator: str, sizes: "Iterable[int]", max_hole_bytes: int) -> None:
    """Fill the heap's free gaps, so that a script's allocations lie together and dirty few pages."""
    allocate = c_function(allocator)
    for size in sizes:
        last = adjacent = 0
        for _ in range(MAX_HOLES):
            block = allocate(size)
            last, adjacent = block, adjacent + size if size <= block - last <= size + HEADER_BYTES else 0
            if adjacent >= max_hole_bytes:
                break


def fill_object_holes() -> None:
    fill_holes("PyObject_Malloc", range(16, 513, 16), PAGE // 2)


def keep_heap() -> bool:
    """Have glibc take all but huge blocks from its heap and never shrink it. False for another C library."""
    try:
        set_option = c_function("mallopt")
    except OSError:
        return False
    set_option(M_MMAP_THRESHOLD, 4 * HUGE_PAGE)
    set_option(M_TRIM_THRESHOLD, 8 * HUGE_PAGE)
    return True


class Reserve:
    """Room for an ordinary script in a worker, since asking the kernel for more would retire it.

    The part of the heap that scripts use first is held as one block until a script is due. Nothing reads
    an allocated block that nobody uses, so failmap can leave it dirty, and `release` wipes it.
    """

    def __init__(self, is_linked: bool) -> None:
        # Python gives an arena back once it is empty, so a few objects have to stay in each.
        self.pins = [bytes(464) for _ in range(2500)][::250]
        self.memset, self.free, malloc = c_function("memset"), c_function("free"), c_function("malloc")
        self.block, self.length = Long(0), Long(0)
        if keep_heap():
            fill_holes("malloc", (4096, 1024, 512, 128, 24), 4 * PAGE)
            length = LINKED_BLOCK_BYTES if is_linked else BLOCK_BYTES
            self.block.value = malloc(Long(length))
            self.length.value = self.block.value and length
            self.free(Long(malloc(Long(HUGE_PAGE))))

    def release(self) -> None:
        self.memset(self.block, 0, self.length)
        self.free(self.block)


def start_heap_on_huge_page() -> None:
    """Let a child's heap grow by one page fault, where compiling would take a hundred or more."""
    if not keep_heap():
        return
    # The kernel grants one only where no page has been touched, and a child is the first to touch it.
    start = (c_function("sbrk")(Long(0)) // HUGE_PAGE + 1) * HUGE_PAGE
    filler = c_function("malloc")(Long(3 * HUGE_PAGE))
    if 0 < filler < start - 2 * PAGE:
        c_function("realloc")(Long(filler), Long(start - 2 * PAGE - filler))
        c_function("madvise")(Long(start), Long(HUGE_PAGE), MADV_HUGEPAGE)
