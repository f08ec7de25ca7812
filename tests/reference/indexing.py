"""Random index expressions, read and written. tests/autograd/indexing_test.cpp runs the same ones.

Each is stored as integers: for each index its kind, and then its numbers or its shape and elements.
"""

import random
from typing import Any

import torch
from torch import Tensor

from common import Results, leaf, values_and_gradients

SHAPE = (3, 2, 4)
LEFT_OUT = 99


def drawn(rng: random.Random) -> tuple[tuple[Any, ...], list[int]]:
    indices: list[Any] = []
    code: list[int] = []
    dim = 0
    while dim < len(SHAPE) and rng.random() < 0.9:
        size, kind = SHAPE[dim], rng.choice([0, 1, 1, 2, 3, 4, 4, 5])
        if kind == 0:
            indices.append(rng.randrange(-size, size))
            code += [kind, indices[-1]]
        elif kind == 1:
            start, stop = (rng.choice([None, None, rng.randint(-5, 5)]) for _ in range(2))
            indices.append(slice(start, stop, rng.choice([1, 1, 2, 3])))
            bounds = [LEFT_OUT if bound is None else bound for bound in (start, stop)]
            code += [kind, *bounds, indices[-1].step]
        elif kind == 2 and len(indices) < 4:
            indices.append(None)
            code.append(kind)
            continue
        elif kind == 3 and dim < 2 and not any(index is ... for index in indices):
            indices.append(...)
            code.append(kind)
            dim = 2
            continue
        elif kind == 4:
            indices.append(torch.randint(-size, size, rng.choice([(), (1,), (2,), (2,), (3, 1)])))
        elif kind == 5:
            indices.append(torch.rand(SHAPE[dim : dim + rng.randint(1, 3)]) < 0.5)
            dim += indices[-1].dim() - 1
        else:
            continue
        if kind >= 4:
            code += [kind, indices[-1].dim(), *indices[-1].shape, *indices[-1].flatten().tolist()]
        dim += 1
    return tuple(indices), code


def outcome(index: tuple[Any, ...]) -> Tensor:
    x = leaf(*SHAPE)
    part = x[index]
    value, row = leaf(*part.shape, key=1), leaf(*part.shape[-1:], key=2)
    outputs = [part, x * 2, x * 3, x * 4, x * 5]
    outputs[1][index] = 7
    if torch.arange(x.numel()).view(SHAPE)[index].unique().numel() == part.numel():
        outputs[2][index] = value
        outputs[3][index] += row
        outputs[4][index] = outputs[4][index].clone() * value
    return values_and_gradients(outputs, [x, value, row])


def results() -> Results:
    rng = random.Random(0)
    torch.manual_seed(0)
    found: Results = {}
    while len(found) < 2 * 150:
        index, code = drawn(rng)
        try:
            shape = torch.zeros(SHAPE)[index].shape
        except IndexError:  # tensors that do not broadcast, or a slice that ran out of dims
            continue
        number = len(found) // 2
        found[f"{number}/index"] = torch.tensor([len(shape), *shape, *code], dtype=torch.int64)
        found[f"{number}"] = outcome(index).float()
    return found
