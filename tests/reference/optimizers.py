"""Where each optimizer leaves a parameter after six clipped steps on a cosine schedule."""

from functools import partial
from typing import Any

from torch import Tensor, nn, optim, tensor

from common import Results, flat, leaf, wave

OPTIMIZERS: dict[str, Any] = {
    "sgd": partial(optim.SGD, lr=0.1),
    "momentum": partial(optim.SGD, lr=0.1, momentum=0.9, dampening=0.2, weight_decay=0.1),
    "nesterov": partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True),
    "adam": optim.Adam,
    "amsgrad": partial(optim.Adam, lr=0.1, betas=(0.8, 0.5), weight_decay=0.1, amsgrad=True),
    "adamw": partial(optim.AdamW, lr=0.1),
    "adagrad": partial(optim.Adagrad, weight_decay=0.1),
    "rmsprop": optim.RMSprop,
    "centered": partial(optim.RMSprop, alpha=0.8, weight_decay=0.1, momentum=0.5, centered=True),
}

SCHEDULES: dict[str, Any] = {
    "step": partial(optim.lr_scheduler.StepLR, step_size=3, gamma=0.5),
    "linear": optim.lr_scheduler.LinearLR,
    "plateau": partial(optim.lr_scheduler.ReduceLROnPlateau, patience=1, cooldown=2, min_lr=0.005),
}


def run(name: str) -> Tensor:
    w = leaf(19)
    optimizer = OPTIMIZERS[name]([w])
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 8, eta_min=1e-4)
    for step in range(6):
        optimizer.zero_grad()
        (w * w * wave(19, key=step)).sum().backward()
        nn.utils.clip_grad_norm_([w], 4.0)
        optimizer.step()
        schedule.step()
    return flat([w])


def rates(name: str) -> Tensor:
    optimizer = optim.SGD([leaf(1)], lr=1)
    schedule = SCHEDULES[name](optimizer)
    found = []
    for metric in wave(20).tolist():
        optimizer.step()
        schedule.step(*[metric + 2] if name == "plateau" else [])
        found.append(optimizer.param_groups[0]["lr"])
    return tensor(found)


def sparse_adam() -> Tensor:
    table = nn.Embedding.from_pretrained(wave(6, 3), freeze=False, padding_idx=5, sparse=True)
    optimizer = optim.SparseAdam(table.parameters(), lr=0.1, eps=1e-2)
    for ids in ([0, 2, 2, 5], [2, 3], [0]):
        optimizer.zero_grad()
        outputs = (table(tensor(ids)).tanh(), table(tensor([1])))
        for i, y in enumerate(outputs):
            y.backward(wave(*y.shape, key=50 + i))
        optimizer.step()
    return table.weight.detach()


def one_cycle(name: str, options: dict[str, Any]) -> Tensor:
    w = leaf(19)
    optimizer = OPTIMIZERS[name]([w])
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 10, **options)
    for step in range(10):
        optimizer.zero_grad()
        (w * w * wave(19, key=step)).sum().backward()
        optimizer.step()
        schedule.step()
    return flat([w])


def results() -> Results:
    runs = {name: run(name) for name in OPTIMIZERS} | {"sparse_adam": sparse_adam()}
    runs["one cycle/adamw"] = one_cycle("adamw", {})
    runs["one cycle/sgd"] = one_cycle("sgd", {"pct_start": 0.45, "anneal_strategy": "linear"})
    return runs | {name: rates(name) for name in SCHEDULES}
