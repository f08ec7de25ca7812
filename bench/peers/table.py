"""The other end of table.cpp. A script that holds a table is run as: SCRIPT THREADS FILE"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from protocol import optional_imports, seconds, serve

with optional_imports():
    import torch
    from safetensors.torch import load_file
    from torch import Tensor


@dataclass
class Way:
    """One way to run a line. spool is compared with the fastest, and must agree with the first."""

    run: Callable[[], Tensor]
    leaves: Sequence[Tensor]
    comparable: Callable[[Tensor], Tensor] = lambda y: y


@cache
def handout() -> dict[str, Tensor]:
    return {name: x.clone() for name, x in load_file(sys.argv[2]).items()}


def turn(f: Callable[[], object]) -> float:
    f()
    total, calls = 0.0, 0
    while total < 0.005:
        total, calls = total + seconds(f), calls + 1
    return total / calls


def keep_freed_memory() -> None:
    """As spool does. Otherwise glibc gives large blocks back, and PyTorch pays for fresh pages."""
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def serve_table(ways_of: Callable[[str], Sequence[Way]]) -> None:
    ways = lru_cache(maxsize=1)(ways_of)

    def fingerprint(name: str) -> float:
        way = ways(name)[0]
        y = way.comparable(way.run()).detach().flatten().double()
        return float((y.abs() * (torch.arange(len(y)) % 7 + 1)).sum())

    def forward(name: str, number: str) -> float:
        way = ways(name)[int(number)]
        with torch.no_grad():
            return turn(way.run)

    def backward(name: str, number: str) -> float:
        way = ways(name)[int(number)]
        gradient = torch.randn_like(way.run())

        def step() -> None:
            way.run().backward(gradient)
            for leaf in way.leaves:
                leaf.grad = None

        return turn(step)

    keep_freed_memory()
    torch.set_num_threads(int(sys.argv[1]))
    serve(
        ways=lambda name: len(ways(name)),
        fingerprint=fingerprint,
        forward=forward,
        backward=backward,
    )
