"""PyTorch's side of layers.cpp. Each layer gets a padded batch, in its own layout."""

from collections.abc import Callable

from protocol import optional_imports
from table import Way, handout, serve_table

with optional_imports():
    import torch
    from torch import Tensor, nn
    from torch.nn import functional

WIDTH = 256


class MinGRU(nn.Module):
    """Both products are made before the loop."""

    def __init__(self) -> None:
        super().__init__()
        self.linear_z, self.linear_h = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        states = [torch.zeros(x.shape[1], WIDTH)]
        for z, candidate in zip(self.linear_z(x).sigmoid(), self.linear_h(x), strict=True):
            states.append(torch.lerp(states[-1], candidate, z))
        return torch.stack(states[1:])


class LogSpaceMinGRU(MinGRU):
    """The parallel scan, whose candidates must be positive."""

    def forward(self, x: Tensor) -> Tensor:
        gate = self.linear_z(x)
        decay = functional.logsigmoid(-gate).cumsum(0)
        terms = functional.logsigmoid(gate) + functional.logsigmoid(self.linear_h(x))
        return (decay + (terms - decay).logcumsumexp(0)).exp()


# A module for each way to run a line.
LAYERS: dict[str, Callable[[], list[nn.Module]]] = {
    "MinGRU": lambda: [MinGRU(), LogSpaceMinGRU()],
    "MaxPool1d": lambda: [nn.MaxPool1d(3, 2, 1)],
    "AvgPool1d": lambda: [nn.AvgPool1d(3, 2, 1)],
    "ConvTranspose1d": lambda: [nn.ConvTranspose1d(WIDTH, WIDTH, 4, 2, 1)],
}


def way_of(name: str, module: nn.Module) -> Way:
    module.load_state_dict({key: handout()[f"{name}/{key}"] for key in module.state_dict()})
    channels_first = type(module).__name__.endswith("1d")
    padded, longest = handout()["padded"], int(handout()["lengths"].argmax())
    x = (padded.permute(1, 2, 0) if channels_first else padded).contiguous().detach()
    x.requires_grad_()

    def run() -> Tensor:
        y = module(x)
        return y[0] if isinstance(y, tuple) else y

    return Way(
        run, [x, *module.parameters()], lambda y: y[longest].T if channels_first else y[:, longest]
    )


if __name__ == "__main__":
    serve_table(lambda name: [way_of(name, module) for module in LAYERS[name]()])
