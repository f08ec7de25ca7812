"""Writes arrays.npz with NumPy: each dtype, order and endianness, and what spool must refuse."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def npy_bytes(array: NDArray[Any], version: tuple[int, int] = (1, 0)) -> NDArray[np.uint8]:
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return np.frombuffer(file.getvalue(), np.uint8)


def write() -> None:
    counting = np.arange(24).reshape(2, 3, 4)
    arrays: dict[str, Any] = {
        "objects": np.array([[1], [2, 3]], object),
        "strings": np.array(["a"]),
        "complex": np.array([1j]),
        "records": np.zeros(1, [("a", "f4")]),
        "too large": np.array([2**63], "u8"),
        "nine dims": np.zeros([1] * 9),
        "file of bools": npy_bytes(np.array([True, False])),
        "file of a scalar": npy_bytes(np.array(-7)),
        "file of nothing": npy_bytes(np.zeros((0, 2), "f4")),
        "file of doubles": npy_bytes(counting.astype("f8")),
        "version 2": npy_bytes(counting, (2, 0)),
        "version 3": npy_bytes(counting, (3, 0)),
    }
    for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"):
        arrays[f"little {code}"] = counting.astype(f"<{code}")
        arrays[f"big fortran {code}"] = counting.astype(f">{code}", order="F")
    np.savez_compressed(Path(__file__).with_name("arrays.npz"), **arrays)
