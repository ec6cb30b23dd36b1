"""How much resident memory a piece of work adds to this process."""

import ctypes
import gc
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Growth(NamedTuple):
    peak: int  # Bytes, while the work ran.
    held: int  # And afterwards, with its result alive.


def growth_of(work: Callable[[], Any]) -> Growth:
    _give_back_free_memory()
    Path("/proc/self/clear_refs").write_text("5")  # Restarts the high-water mark.
    before = _status("VmRSS")
    result = work()
    peak = _status("VmHWM")
    _give_back_free_memory()
    held = _status("VmRSS")
    del result
    return Growth(peak - before, held - before)


def _give_back_free_memory() -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def _status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
