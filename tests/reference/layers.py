"""Attention, Transformers, normalisation and convolution. tests/nn/layers_test.cpp has the twin."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from common import Results, fill, flat, leaf, values_and_gradients, wave

# Called with the module, then [2, 5, 4] and [2, 3, 4] inputs, batch first.
Call = Callable[..., Tensor | tuple[Tensor, ...]]


def hidden(queries: int, keys: int) -> Tensor:
    """PyTorch's modules hide where this is true. Every query sees the first key."""
    return (wave(queries, keys, key=3) > 0.3) & (torch.arange(keys) > 0)


def attention(**options: int) -> nn.Module:
    return nn.MultiheadAttention(4, 2, batch_first=True, **options)


def encoder(**options: object) -> nn.Module:
    layer = nn.TransformerEncoderLayer(4, 2, 6, 0.0, batch_first=True, **options)
    return nn.TransformerEncoder(layer, 2, nn.LayerNorm(4), enable_nested_tensor=False)


def decoder(**options: object) -> nn.Module:
    layer = nn.TransformerDecoderLayer(4, 2, 6, 0.0, batch_first=True, **options)
    return nn.TransformerDecoder(layer, 2)


def channels_last(module: nn.Module, x: Tensor, _: Tensor) -> Tensor:
    return module(x.mT).mT


def twice_then_eval(module: nn.Module, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    return module(x.mT).mT, module(y.mT).mT, module.eval()(x.mT).mT


class MinGRU(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear_z, self.linear_h = nn.Linear(4, 3), nn.Linear(4, 3)

    def forward(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for token in x.unbind(1):
            h = torch.lerp(h, self.linear_h(token), self.linear_z(token).sigmoid())
            outputs.append(h)
        return torch.stack(outputs, 1), h


def both_channels_last(module: nn.Module, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    return module(x.mT).mT, module(y.mT).mT


def cases() -> dict[str, tuple[nn.Module, Call]]:
    attend = functional.scaled_dot_product_attention
    future = torch.ones(5, 5).triu(1).bool()
    return {
        "dot product": (nn.Identity(), lambda m, x, y: attend(x, y, y[..., :3], scale=0.7)),
        "dot product causal": (
            nn.Identity(),
            lambda m, x, y: attend(x[:, None], y, y, None, 0, True),
        ),
        "dot product mask": (nn.Identity(), lambda m, x, y: attend(x, y, y, ~hidden(5, 3))),
        "dot product bias": (nn.Identity(), lambda m, x, y: attend(x, y, y, x[..., :3])),
        "self": (attention(), lambda m, x, y: m(x, x, x, attn_mask=future)[0]),
        "cross": (attention(), lambda m, x, y: m(x, y, y, attn_mask=hidden(5, 3))),
        "mask by head": (
            attention(bias=False),
            lambda m, x, y: m(x, y, y, None, True, hidden(20, 3).reshape(4, 5, 3), False),
        ),
        "kdim": (attention(kdim=3, vdim=2), lambda m, x, y: m(x, y[..., :3], y[..., 2:])[0]),
        "encoder": (encoder(), lambda m, x, y: m(x, hidden(5, 5))),
        "encoder first": (
            encoder(norm_first=True, activation="gelu", bias=False, layer_norm_eps=0.1),
            lambda m, x, y: m(x, future),
        ),
        "decoder": (decoder(), lambda m, x, y: m(x, y, future, hidden(5, 3))),
        "decoder first": (decoder(norm_first=True), lambda m, x, y: m(x, y)),
        "LayerNorm": (nn.LayerNorm([5, 4]), lambda m, x, y: m(x)),
        "LayerNorm plain": (nn.LayerNorm(4, 0.1, False), lambda m, x, y: m(x)),
        "RMSNorm": (nn.RMSNorm(4), lambda m, x, y: m(x)),
        "BatchNorm": (nn.BatchNorm1d(4), twice_then_eval),
        "BatchNorm cumulative": (nn.BatchNorm1d(4, momentum=None, affine=False), twice_then_eval),
        "MinGRU": (MinGRU(), lambda m, x, y: m(x, y[..., 0])),
        "MaxPool1d": (nn.MaxPool1d(2), both_channels_last),
        "MaxPool1d ceil": (nn.MaxPool1d(3, 2, 1, 2, ceil_mode=True), both_channels_last),
        "AvgPool1d": (nn.AvgPool1d(2, padding=1, ceil_mode=True), both_channels_last),
        "AvgPool1d ceil": (nn.AvgPool1d(4, 2, 1, ceil_mode=True), both_channels_last),
        "AvgPool1d real": (nn.AvgPool1d(3, 1, 1, count_include_pad=False), both_channels_last),
        "ConvTranspose1d": (nn.ConvTranspose1d(4, 3, 2, bias=False), channels_last),
        "ConvTranspose1d strided": (
            nn.ConvTranspose1d(4, 6, 3, 3, 2, 1, 2, True, 2),
            channels_last,
        ),
        "Conv1d": (nn.Conv1d(4, 3, 2), channels_last),
        "Conv1d same": (nn.Conv1d(4, 3, 4, padding="same", bias=False), channels_last),
        "Conv1d strided": (nn.Conv1d(4, 6, 3, 2, 3, 2, groups=2), channels_last),
    }


def results() -> Results:
    found = {}
    for name, (module, call) in cases().items():
        inputs = [leaf(2, 5, 4, key=20), leaf(2, 3, 4, key=21)]
        parameters = fill(module)
        y = call(module, *inputs)
        outputs = list(y) if isinstance(y, tuple) else [y]
        found[name] = values_and_gradients(outputs, inputs + parameters)
        # The bytes of the sorted names, which tell whether a state dict would load.
        found[f"{name}/keys"] = flat(
            [torch.tensor([*" ".join(sorted(module.state_dict())).encode()])]
        ).to(torch.uint8)
    return found
