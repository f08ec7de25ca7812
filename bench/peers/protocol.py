"""How spool-bench talks to the other side: a request on each line, answered with a number."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def optional_imports() -> Iterator[None]:
    """Ends the program quietly if a package is missing, which spool-bench then reports."""
    try:
        yield
    except ModuleNotFoundError:
        sys.exit()


def seconds(f: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        f()
    return (time.perf_counter() - start) / repeats


def peak_memory_of(f: Callable[[], object]) -> float:
    """As in process.cpp."""

    def peak() -> float:
        return 1024 * float(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    f()
    return peak() - before


def serve(**handlers: Callable[..., float]) -> None:
    for line in sys.stdin:
        request, *arguments = line.split()
        print(0 if request == "ready" else handlers[request](*arguments), flush=True)
