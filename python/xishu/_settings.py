"""Settings, each for the whole process."""

import operator

from xishu import _core, _threadpoolctl
from xishu._arrays import choose

_threadpoolctl.register_once_imported()


def set_num_threads(count: int | None) -> None:
    """Sets the threads of later calls.

    None or 0 restores the default: XISHU_NUM_THREADS, or else what `torch.set_num_threads`,
    threadpoolctl or OMP_NUM_THREADS says, or else the number of CPUs. A container's or service's
    CPU quota lowers the last.

    >>> xishu.set_num_threads(3)
    >>> xishu.get_num_threads()
    3
    >>> xishu.set_num_threads(None)
    """
    threads = 0 if count is None else operator.index(count)
    if abs(threads) >= 2**31:
        raise ValueError(f"count is {count}, far too many threads")
    _core.set_num_threads(threads)


def get_num_threads() -> int:
    """The threads that a call from this thread would use."""
    return _core.get_num_threads()


def get_isa() -> str:
    """The instruction set in use: "avx512", "avx2", "neon" or "portable". XISHU_ISA caps it."""
    return _core.get_isa()


def set_gemm_schedule(schedule: str) -> None:
    """How threads share a dense product: "auto", "sliced_k", "split_k" or "stream_k"."""
    _core.set_gemm_schedule(choose(_core.SCHEDULES, schedule, "schedule"))


def get_gemm_schedule() -> str:
    """What `set_gemm_schedule` has set."""
    return list(_core.SCHEDULES)[_core.get_gemm_schedule()]


def release_memory() -> int:
    """Frees every matrix's plans, and the memory kept for the next results. Returns the bytes."""
    return _core.release_memory()
