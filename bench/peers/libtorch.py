"""Compiles libtorch_tape.cpp against PyTorch's own C++ library, and times it."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

from protocol import optional_imports, seconds, serve

with optional_imports():
    import torch
    from torch.utils import cpp_extension


def compiled() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/tape.so"
        command = ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", "-o", library]
        command += [str(Path(__file__).with_name("libtorch_tape.cpp"))]
        command += [f"-I{path}" for path in cpp_extension.include_paths()]
        command += [f"-L{path}" for path in cpp_extension.library_paths()]
        subprocess.run([*command, "-ltorch_cpu", "-lc10"], check=True)
        return ctypes.CDLL(library)


if __name__ == "__main__":
    torch.set_num_threads(1)
    small_ops = compiled().small_ops
    serve(time=lambda: seconds(small_ops, 3) / 3000)
