"""Every op, on ordinary, empty and special inputs. tests/autograd/ops_test.cpp has the twin."""

import warnings
from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor
from torch.nn import functional

from common import Results, leaf, values_and_gradients

SPECIAL = [torch.nan, 1, 0.0, -0.0, torch.inf, -torch.inf, 200, 0.5, 1e30, -1e20, -200, -1]


def cube(x: Tensor) -> Tensor:
    return x.reshape(len(x), 2, 2)


OPS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "broadcast": lambda a, b: a[:, :1] * b[-1:],
    "numbers": lambda a, b: (2 - a) / 3 + 1 / b,
    "neg": lambda a, b: -a,
    "pow": lambda a, b: a.abs() ** b,
    "cube": lambda a, b: a**3,
    "square": lambda a, b: a**2,
    "power of a number": lambda a, b: 2**a,
    "exp": lambda a, b: a.exp(),
    "log": lambda a, b: (a + 1).log(),
    "log1p": lambda a, b: a.log1p(),
    "sqrt": lambda a, b: (a + 1).sqrt(),
    "rsqrt": lambda a, b: (a + 1).rsqrt(),
    "abs": lambda a, b: a.abs(),
    "sin": lambda a, b: a.sin(),
    "cos": lambda a, b: a.cos(),
    "erf": lambda a, b: a.erf(),
    "clamp": lambda a, b: a.clamp(-0.3, 0.5),
    "clamp above": lambda a, b: a.clamp(max=0.5),
    "minimum": lambda a, b: torch.minimum(a, b),
    "maximum": lambda a, b: torch.maximum(a, b),
    "sigmoid": lambda a, b: a.sigmoid(),
    "tanh": lambda a, b: a.tanh(),
    "relu": lambda a, b: a.relu(),
    "leaky_relu": lambda a, b: functional.leaky_relu(a, 0.2),
    "gelu": lambda a, b: functional.gelu(a),
    "gelu tanh": lambda a, b: functional.gelu(a, approximate="tanh"),
    "silu": lambda a, b: functional.silu(a),
    "softplus": lambda a, b: functional.softplus(a, 2, 1),
    "sum": lambda a, b: a.sum(),
    "sum dim": lambda a, b: a.sum(0, keepdim=True),
    "sum dims": lambda a, b: cube(a).sum((0, 2)),
    "mean": lambda a, b: a.mean(0),
    "var": lambda a, b: a.var(0),
    "var uncorrected": lambda a, b: a.var(1, correction=0, keepdim=True),
    "max": lambda a, b: a.max(),
    "min": lambda a, b: a.min(),
    "amax": lambda a, b: cube(a).amax((0, 2)),
    "max dim": lambda a, b: a.max(1).values,
    "min dim": lambda a, b: a.min(0, keepdim=True).values,
    "logsumexp": lambda a, b: a.logsumexp(0),
    "norm": lambda a, b: a.norm(dim=1),
    "norm 1": lambda a, b: a.norm(1, dim=0),
    "norm 3": lambda a, b: a.norm(3, dim=1),
    "norm inf": lambda a, b: a.norm(torch.inf, dim=1),
    "cumsum": lambda a, b: a.cumsum(0),
    "softmax": lambda a, b: a.softmax(1),
    "softmax first": lambda a, b: cube(a).softmax(0),
    "log_softmax": lambda a, b: a.log_softmax(-1),
    "log_softmax first": lambda a, b: a.log_softmax(0),
    "matmul": lambda a, b: a.t() @ b,
    "matmul batched": lambda a, b: cube(a)[:, None] @ cube(b),
    "matmul folded": lambda a, b: cube(a) @ b.reshape(2, -1),
    "matmul vector": lambda a, b: a[:, 0] @ b,
    "dot": lambda a, b: a[:, 0] @ b[:, 1],
    "linear": lambda a, b: functional.linear(cube(a), b[:, :2], b[:, 3]),
    "reshape": lambda a, b: a.t().reshape(2, -1),
    "transpose": lambda a, b: cube(a).transpose(0, -1),
    "permute": lambda a, b: cube(a).permute(2, 0, 1),
    "expand": lambda a, b: a[:, :1].expand(2, -1, 3),
    "squeeze": lambda a, b: a[None, :, None].squeeze(0),
    "flatten": lambda a, b: cube(a).flatten(0, 1),
    "slice": lambda a, b: a[:, -3::2],
    "select": lambda a, b: a[-1],
    "clone": lambda a, b: a.clone(),
    "flip": lambda a, b: a.flip(0, 1),
    "cat": lambda a, b: torch.cat([a, b, a], 1),
    "stack": lambda a, b: torch.stack([a, b], -1),
    "split": lambda a, b: a.split([1, 3], 1)[1],
    "chunk": lambda a, b: a.chunk(2)[-1],
    "unbind": lambda a, b: a.unbind(1)[2],
    "pad": lambda a, b: functional.pad(a, (2, -1, 0, 1), value=7),
    "tril": lambda a, b: a.tril(1),
    "triu": lambda a, b: a.triu(),
    "index_select": lambda a, b: a.index_select(1, torch.tensor([3, 0, 3])),
    "index_add": lambda a, b: a.index_add(1, torch.tensor([1, 0, 1, 3]), b),
    "index_copy": lambda a, b: a.index_copy(1, torch.tensor([2, 0]), b[:, :2]),
    "gather": lambda a, b: a.gather(1, torch.tensor([[3, 3], [0, 1]])),
    "scatter_add": lambda a, b: a.scatter_add(0, torch.tensor([[2, 0], [2, 1]]), b[:2, :2]),
    "embedding": lambda a, b: functional.embedding(torch.tensor([[2, 0, 2]]), a),
    "masked_fill": lambda a, b: a.masked_fill(b > 0, 3),
    "masked_select": lambda a, b: a.masked_select(b > 0),
    "where": lambda a, b: torch.where(a > b, a, b * b),
    "sort": lambda a, b: a.sort(dim=0, stable=True).values,
    "topk": lambda a, b: a.topk(2).values,
    "sort indices": lambda a, b: a.sort(descending=True, stable=True).indices,
    "topk smallest": lambda a, b: a.topk(1, 0, largest=False).indices,
    "sign": lambda a, b: a.sign(),
    "floor": lambda a, b: (3 * a).floor(),
    "ceil": lambda a, b: (3 * a).ceil(),
    "bmm": lambda a, b: cube(a).bmm(cube(b)),
    "diag": lambda a, b: a.diag(1),
    "diag of a vector": lambda a, b: a[:, 0].diag(-2),
    "argsort": lambda a, b: a.argsort(dim=0, descending=True, stable=True),
    "unique": lambda a, b: (a > 0).sum(0).unique(),
    "bincount": lambda a, b: (a > 0).sum(1).bincount(minlength=4),
    "round": lambda a, b: (5 * a).round(),
    "expm1": lambda a, b: (2 * a).expm1(),
    "logaddexp": lambda a, b: a.logaddexp(b),
    "logaddexp of equals": lambda a, b: a.logaddexp(a),
    "remainder": lambda a, b: (3 * a).remainder(b),
    "remainder by a number": lambda a, b: a % -0.375,
    "floor_divide": lambda a, b: (3 * a).div(b, rounding_mode="floor"),
    "logsigmoid": lambda a, b: functional.logsigmoid(a),
    "elu": lambda a, b: functional.elu(a, 0.5),
    "glu": lambda a, b: functional.glu(a),
    "std": lambda a, b: a.std(0),
    "std uncorrected": lambda a, b: a.std(1, correction=0, keepdim=True),
    "prod": lambda a, b: a.prod(),
    "prod dim": lambda a, b: a.prod(0, keepdim=True),
    "cumprod": lambda a, b: a.cumprod(0),
    "cumprod with zeros": lambda a, b: (a - a.masked_fill(b > 0, 0)).cumprod(-1),
    "logcumsumexp": lambda a, b: a.logcumsumexp(1),
    "logcumsumexp first": lambda a, b: cube(a).logcumsumexp(0),
    "normalize": lambda a, b: functional.normalize(a),
    "normalize 1": lambda a, b: functional.normalize(a, 1, 0, 1.5),
    "cosine_similarity": lambda a, b: functional.cosine_similarity(a, b[-1:]),
    "repeat": lambda a, b: a.repeat(2, 1, 3),
    "repeat_interleave": lambda a, b: a.repeat_interleave(2, 0),
    "repeat_interleave flat": lambda a, b: a.repeat_interleave(3),
    "repeat_interleave counts": lambda a, b: a.repeat_interleave(torch.tensor([2, 0, 1, 3]), -1),
    "roll": lambda a, b: a.roll((-4, 1), (0, 1)),
    "roll flat": lambda a, b: a.roll(17),
    "unfold": lambda a, b: cube(a).unfold(0, 2, 1),
    "unfold last": lambda a, b: a.unfold(-1, 1, 2),
    "scatter": lambda a, b: a.scatter(0, torch.tensor([[2, 0], [0, 1]]), b[:2, :2]),
    "scatter a number": lambda a, b: a.scatter(1, torch.tensor([[3, 3], [0, 1]]), 7),
    "nonzero": lambda a, b: cube(a).relu().nonzero(),
    "einsum": lambda a, b: torch.einsum("bij,bkj->bki", cube(a), cube(b)),
    "einsum implicit": lambda a, b: torch.einsum("ja, jB", a, b),
    "einsum diagonal": lambda a, b: torch.einsum("iji->ij", cube(a).permute(1, 0, 2)),
    "einsum outer": lambda a, b: torch.einsum("ij,kl->ki", a, b),
    "einsum dots": lambda a, b: torch.einsum("...i,...i", cube(a)[:, None], cube(b)),
    "einsum of three": lambda a, b: torch.einsum("ij,ik,ljj->k", a[:, :1], b, cube(b)),
    "compare": lambda a, b: torch.stack([a < b, a <= 0, a > b, a >= 0, a == 0, a != a]),
    "logic": lambda a, b: (~(a > 0) & (b > 0)) ^ a.logical_or(b > 0),
    "any": lambda a, b: (a > 0.9).any(0),
    "all": lambda a, b: (a > -0.9).all(0),
    "isnan": lambda a, b: torch.stack([a.isnan(), a.isinf(), a.isfinite()]),
    "argmax": lambda a, b: a.argmax(1),
    "argmin": lambda a, b: a.argmin(),
    "one_hot": lambda a, b: functional.one_hot(a.argmax(1), 5),
    "allclose": lambda a, b: torch.tensor(
        [a.allclose(a), a.allclose(b), a.allclose(a, equal_nan=True)]
    ),
}


def results() -> Results:
    warnings.simplefilter("ignore")  # of the variance of nothing
    # oneDNN's GELU turns infinity into NaN, where PyTorch's own keeps it.
    torch.backends.mkldnn.enabled = False
    found = {}
    special = torch.tensor(SPECIAL).reshape(3, 4)
    for name, op in OPS.items():
        a, b = leaf(3, 4), leaf(3, 4, key=7)
        y = op(a, b)
        found[name] = y
        if y.requires_grad:
            found[f"{name}/gradients"] = values_and_gradients([y], [a, b])
        with suppress(IndexError, RuntimeError):
            found[f"{name}/empty"] = op(leaf(0, 4), leaf(0, 4))
        found[f"{name}/special Float64"] = op(special, special.roll(5))
        found[f"{name}/special Float32"] = op(special.float(), special.roll(5).float())
    return {name: y.detach().contiguous().clone() for name, y in found.items()}
