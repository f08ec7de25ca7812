"""PyTorch's side of ops.cpp."""

from collections.abc import Callable

from protocol import optional_imports
from table import Way, handout, serve_table

with optional_imports():
    import numpy
    import torch
    from torch import Tensor
    from torch.nn import functional

Table = dict[str, Callable[[], Tensor]]


def family(names: str, *arguments: object) -> Table:
    """The functions of these names, called on the same arguments."""

    def call(name: str) -> Callable[[], Tensor]:
        f = getattr(torch if hasattr(torch, name) else functional, name)
        return lambda: f(*arguments)

    return {name: call(name) for name in names.split()}


def table(
    a: Tensor, b: Tensor, p: Tensor, v: Tensor, mask: Tensor, order: Tensor, index: Tensor, dim: int
) -> Table:
    def along(part: slice) -> tuple[slice, ...]:
        return (slice(None),) * dim + (part,)

    inner, alternate = along(slice(16, -16)), along(slice(0, None, 2))
    return {
        **family("add sub mul div floor_divide remainder maximum minimum logaddexp", a, b),
        **family("eq ne lt le gt ge", a, b),
        **family("neg abs sign floor ceil round exp expm1 sin cos erf isnan isinf isfinite", a),
        **family("sigmoid tanh relu silu logsigmoid elu leaky_relu gelu softplus", a),
        **family("tril triu clone zeros_like ones_like rand_like randn_like", a),
        **family("log log1p sqrt rsqrt", p),
        **family("sum mean var logsumexp amax amin argmax argmin", a, dim),
        **family("glu softmax log_softmax cumsum logcumsumexp argsort", a, dim),
        **family("prod cumprod", p, dim),
        **family("any all", mask, dim),
        **family("logical_not nonzero", mask),
        **family("logical_and logical_or logical_xor", mask, mask[0]),
        **family("index_add index_copy", a, dim, order, b),
        **family("scatter scatter_add", a, dim, index, b),
        **family("zeros ones empty rand randn", a.shape),
        "floor_divide": lambda: a.div(b, rounding_mode="floor"),
        "pow": lambda: p**b,
        "pow_3": lambda: a**3,
        "pow_number": lambda: p**1.7,
        "mul_number": lambda: a * 3,
        "add_integers": lambda: index + order,
        "clamp": lambda: a.clamp(-1, 1),
        "gelu_tanh": lambda: functional.gelu(a, approximate="tanh"),
        "equal": lambda: torch.tensor(a.equal(a.detach().clone())),
        "allclose": lambda: torch.tensor(a.allclose(a)),
        "where": lambda: torch.where(mask, a, b),
        "masked_fill": lambda: a.masked_fill(mask, 2),
        "masked_select": lambda: a.masked_select(mask),
        "stddev": lambda: a.std(dim),
        "sum_bools": lambda: mask.sum(dim),
        "norm": lambda: torch.linalg.vector_norm(a, 2, dim),
        "norm_1": lambda: torch.linalg.vector_norm(a, 1, dim),
        "norm_3": lambda: torch.linalg.vector_norm(a, 3, dim),
        "normalize": lambda: functional.normalize(a, dim=dim),
        "cosine_similarity": lambda: functional.cosine_similarity(a, b, dim),
        "max": lambda: a.max(dim).values,
        "min": lambda: a.min(dim).values,
        "sort": lambda: a.sort(dim).values,
        "topk": lambda: a.topk(5, dim).values,
        "index_select": lambda: a.index_select(dim, order),
        "unique": lambda: index.unique(),
        "bincount": lambda: index.flatten().bincount(),
        "diag": lambda: v.diag(),
        "index": lambda: a[order, 1:],
        "zero_": lambda: torch.empty_like(a).zero_(),
        "bmm": lambda: a.bmm(b.transpose(1, 2)),
        "linspace": lambda: torch.linspace(0, 1, a.numel()),
        "from_blob": lambda: a.detach().clone(),
        "gather": lambda: a.gather(dim, index),
        "unfold": lambda: a.unfold(dim, 3, 1).contiguous(),
        "flip": lambda: a.flip(dim),
        "one_hot": lambda: functional.one_hot(index[:, 0], 256),
        "embedding": lambda: functional.embedding(index[:, 0], a),
        "cat": lambda: torch.cat([a, b], dim),
        "stack": lambda: torch.stack([a, b], 2 * dim),
        "repeat": lambda: a.repeat(2, 2),
        "repeat_interleave": lambda: a.repeat_interleave(4, dim),
        "roll": lambda: a.roll(3, dim),
        "pad": lambda: functional.pad(a, [1, 2, 3, 4]),
        "split": lambda: torch.cat(a.split(64, dim), dim),
        "chunk": lambda: torch.cat(a.chunk(4, dim), dim),
        "unbind": lambda: torch.stack(a.unbind(dim)),
        "reshape": lambda: -a.reshape(64, -1),
        "view": lambda: -a.view(64, -1),
        "flatten": lambda: -a.flatten(),
        "squeeze": lambda: -a.view(1, -1).squeeze(),
        "unsqueeze": lambda: -a.unsqueeze(1),
        "t": lambda: a.t().contiguous(),
        "transpose": lambda: a.transpose(0, 1).contiguous(),
        "permute": lambda: a.permute(2, 0, 1).contiguous(),
        "expand": lambda: b.expand(a.shape).contiguous(),
        "slice": lambda: a[inner].clone(),
        "slice_step": lambda: a[alternate].clone(),
        "select": lambda: a.select(dim, 5).clone(),
        "contiguous": lambda: a.contiguous(),
        "to": lambda: a.double(),
        "to_integers": lambda: a.long(),
        "to_bools": lambda: a.bool(),
        "from_integers": lambda: index.float(),
        "from_bools": lambda: mask.float(),
        "copy_": lambda: torch.empty_like(a).copy_(b.detach()),
        "fill_": lambda: torch.empty_like(a).fill_(2),
        "add_": lambda: torch.ones_like(a).add_(b.detach()),
        "sub_": lambda: torch.ones_like(a).sub_(b.detach()),
        "mul_": lambda: torch.ones_like(a).mul_(b.detach()),
        "div_": lambda: torch.ones_like(a).div_(b.detach()),
        "matmul": lambda: a @ b[:256],
        "matmul_vector": lambda: a @ v,
        "matmul_batched": lambda: a @ b.transpose(1, 2),
        "linear": lambda: functional.linear(a, b[:256], v),
        "linear_one_row": lambda: functional.linear(v.unsqueeze(0), a),
        "einsum": lambda: torch.einsum("bqd,bkd->bqk", a, b),
        "full": lambda: torch.full(a.shape, 2.0),
        "full_like": lambda: torch.full_like(a, 2),
        "eye": lambda: torch.eye(724),
        "arange": lambda: torch.arange(a.numel()),
        "tensor": lambda: torch.tensor(numpy.full(a.numel(), 2, numpy.float32)),
        "randint": lambda: torch.randint(1000, a.shape),
        "randperm": lambda: torch.randperm(a.numel()),
        "dropout": lambda: functional.dropout(a, 0.1),
        "dropout_mask": lambda: torch.empty_like(a).bernoulli_(0.9).div_(0.9),
        "multinomial": lambda: p.multinomial(1),
        "multinomial_replaced": lambda: p.multinomial(8, replacement=True),
    }


def ways(row: str) -> list[Way]:
    name, _, layout = row.partition(":")
    a, b, p, v, mask, order, index, dim = (
        handout()[f"{layout}.{field}"].detach()
        for field in ("a", "b", "p", "v", "mask", "order", "index", "dim")
    )
    if layout == "transposed":
        a = a.t().contiguous().t()
    if layout == "strided":
        a = torch.stack([a, a], 2)[..., 0]
    leaves = [x.requires_grad_() for x in (a, b, p, v)]
    run = table(a, b, p, v, mask, order, index, int(dim))[name]
    is_random = name.startswith(("empty", "rand", "dropout", "multinomial"))
    return [Way(run, leaves, torch.ones_like) if is_random else Way(run, leaves)]


if __name__ == "__main__":
    serve_table(ways)
