"""Inputs that the C++ tests make by the same formula, so that only results need storing."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

Results = dict[str, Tensor]


def wave(*shape: int, key: int = 0) -> Tensor:
    """Irregular values between -1 and 1. tests/support.hpp has the twin."""
    i = torch.arange(math.prod(shape), dtype=torch.float64)
    return torch.sin(1 + key + 0.7 * i + 0.13 * i * i).reshape(shape)


def leaf(*shape: int, key: int = 0) -> Tensor:
    return wave(*shape, key=key).requires_grad_()


def fill(module: nn.Module) -> list[Tensor]:
    """Sets the parameters in the order of their names, and returns them in that order."""
    parameters: list[Tensor] = [p for _, p in sorted(module.double().named_parameters())]
    with torch.no_grad():
        for key, parameter in enumerate(parameters):
            parameter.copy_(0.5 * wave(*parameter.shape, key=key))
    return parameters


def flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([t.detach().flatten().double() for t in tensors])


def values_and_gradients(outputs: list[Tensor], inputs: list[Tensor]) -> Tensor:
    """The outputs, and then each input's gradient of a fixed mixture of them."""
    mixture = torch.stack([(y * wave(*y.shape, key=50 + i)).sum() for i, y in enumerate(outputs)])
    return flat([*outputs, *torch.autograd.grad(mixture.sum(), inputs, materialize_grads=True)])
