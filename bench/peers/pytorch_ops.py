"""PyTorch's side of ops.cpp."""

from collections.abc import Callable

from protocol import optional_imports
from table import Way, handout, serve_table

with optional_imports():
    import torch
    from torch import Tensor
    from torch.nn import functional

a, b, index = handout()["a"].requires_grad_(), handout()["b"].requires_grad_(), handout()["index"]


def heads(x: Tensor) -> Tensor:
    return x.reshape(32, 64, 64)


OPS: dict[str, Callable[[], Tensor]] = {
    "pow3": lambda: a**3,
    "less": lambda: a < b,
    "where": lambda: torch.where(a > 0, a, b),
    "gather": lambda: a.gather(1, index),
    "sort": lambda: a.sort().values,
    "topk": lambda: a.topk(5).values,
    "softplus": lambda: functional.softplus(a),
    "gelu": lambda: functional.gelu(a),
    "softmax_dim0": lambda: a.softmax(0),
    "amax_dim0": lambda: a.amax(0),
    "amax_dim1": lambda: a.amax(1),
    "transposed_copy": lambda: a.t().contiguous(),
    "einsum": lambda: torch.einsum("bqd,bkd->bqk", heads(a), heads(b)),
    "repeat": lambda: a.repeat(2, 2),
    "repeat_interleave": lambda: a.repeat_interleave(4, 0),
    "roll": lambda: a.roll(3, 1),
    "unfold": lambda: a.unfold(0, 3, 1).contiguous(),
    "scatter": lambda: a.scatter(1, index, b),
    "nonzero": lambda: (a > 1).nonzero(),
    "std": lambda: a.std(1),
    "prod": lambda: (1 + a / 16).prod(1),
    "cumprod": lambda: (1 + a / 16).cumprod(1),
    "logcumsumexp": lambda: a.logcumsumexp(1),
    "logaddexp": lambda: a.logaddexp(b),
    "logsigmoid": lambda: functional.logsigmoid(a),
    "expm1": lambda: a.expm1(),
    "floor": lambda: a.floor(),
    "round": lambda: a.round(),
    "sign": lambda: a.sign(),
    "remainder": lambda: a % b,
    "floor_divide": lambda: a.div(b, rounding_mode="floor"),
    "elu": lambda: functional.elu(a),
    "glu": lambda: functional.glu(a),
    "normalize": lambda: functional.normalize(a),
    "cosine_similarity": lambda: functional.cosine_similarity(a, b),
}

if __name__ == "__main__":
    serve_table(lambda name: [Way(OPS[name], [a, b])])
