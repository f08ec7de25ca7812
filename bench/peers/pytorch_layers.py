"""PyTorch's side of layers.cpp. A line has a way for each form of input that its layer takes."""

from collections.abc import Callable

from protocol import optional_imports
from table import Way, handout, serve_table

with optional_imports():
    import torch
    from torch import Tensor, nn
    from torch.nn import functional
    from torch.nn.utils import rnn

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


class CRF(nn.Module):
    def __init__(self, tags: int) -> None:
        super().__init__()
        self.start_transitions = nn.Parameter(torch.empty(tags))
        self.end_transitions = nn.Parameter(torch.empty(tags))
        self.transitions = nn.Parameter(torch.empty(tags, tags))

    def forward(self, x: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        real = torch.arange(len(x))[:, None] < lengths
        first, *rest = x.unbind()
        alpha = self.start_transitions + first
        for token, keep in zip(rest, real[1:, :, None], strict=True):
            moved = (alpha[:, :, None] + self.transitions).logsumexp(1) + token
            alpha = torch.where(keep, moved, alpha)
        score = (x.gather(2, tags[..., None])[..., 0] * real).sum(0)
        score = score + (self.transitions[tags[:-1], tags[1:]] * real[1:]).sum(0)
        last = tags.gather(0, lengths[None] - 1)[0]
        score = score + self.start_transitions[tags[0]] + self.end_transitions[last]
        return ((alpha + self.end_transitions).logsumexp(1) - score).mean()


class Line:
    """What spool handed out for a line, and the ways to run a module on it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lengths = self["x_lengths"]
        self.longest = int(self.lengths.argmax())
        self.padding = torch.arange(len(self["x"])) >= self.lengths[:, None]

    def __getitem__(self, key: str) -> Tensor:
        return handout()[f"{self.name}/{key}"]

    def way(
        self,
        module: nn.Module,
        x: Tensor,
        call: Callable[[Tensor], Tensor],
        comparable: Callable[[Tensor], Tensor] = lambda y: y,
    ) -> Way:
        module.load_state_dict({key: self[key] for key in module.state_dict()})
        x = x.contiguous().detach().requires_grad_(x.is_floating_point())
        return Way(lambda: call(x), [x, *module.parameters()], comparable)

    def padded(self, module: nn.Module, call: Callable[[Tensor], Tensor] | None = None) -> Way:
        return self.way(module, self["x"], call or module, lambda y: y[:, self.longest])

    def by_token(self, module: nn.Module) -> list[Way]:
        """On the real tokens alone, as in spool."""
        sizes = (~self.padding).sum(0)
        return [self.way(module, self["packed"], module, lambda y: y[sizes.cumsum(0) - sizes])]

    def channels_first(self, module: nn.Module) -> list[Way]:
        return [self.way(module, self["x"].permute(1, 2, 0), module, lambda y: y[self.longest].T)]

    def recurrent(self, module: nn.Module) -> list[Way]:
        sizes = (~self.padding).sum(0)
        return [
            self.padded(module, lambda x: module(x)[0]),
            self.way(module, self["packed"], lambda x: module(rnn.PackedSequence(x, sizes))[0][0]),
        ]


def attention(line: Line) -> list[Way]:
    f = nn.MultiheadAttention(WIDTH, 4)
    return [line.padded(f, lambda x: f(x, x, x, line.padding, need_weights=False)[0])]


def encoder(line: Line) -> list[Way]:
    f = nn.TransformerEncoderLayer(WIDTH, 4, 1024, 0.0)
    return [line.padded(f, lambda x: f(x, src_key_padding_mask=line.padding))]


def causal_encoder(line: Line) -> list[Way]:
    f = nn.TransformerEncoderLayer(WIDTH, 4, 1024, 0.0)
    mask = nn.Transformer.generate_square_subsequent_mask(len(line["x"]))
    return [line.padded(f, lambda x: f(x, mask, is_causal=True))]


def decoder(line: Line) -> list[Way]:
    f = nn.TransformerDecoderLayer(WIDTH, 4, 1024, 0.0)
    mask = nn.Transformer.generate_square_subsequent_mask(len(line["x"]))
    keys = line.padding
    return [
        line.padded(f, lambda x: f(x, x, mask, memory_key_padding_mask=keys, tgt_is_causal=True))
    ]


def ctc(line: Line) -> list[Way]:
    arguments = line["targets"].T.contiguous(), line.lengths, line["targets_lengths"]
    f = nn.CTCLoss()
    return [line.way(f, line["x"], lambda x: f(x.log_softmax(2), *arguments))]


def crf(line: Line) -> list[Way]:
    f = CRF(40)
    return [line.way(f, line["x"], lambda x: f(x, line["targets"], line.lengths))]


def word_model(line: Line) -> list[Way]:
    table, lstm, head = nn.Embedding(10_000, 200), nn.LSTM(200, 200, 2), nn.Linear(200, 10_000)
    model = nn.ModuleDict({"table": table, "lstm": lstm, "head": head})
    adam = torch.optim.Adam(model.parameters(), fused=True)

    @torch.enable_grad()
    def step(words: Tensor) -> Tensor:
        adam.zero_grad()
        logits = head(lstm(table(words))[0])
        loss = functional.cross_entropy(logits.flatten(0, 1), line["targets"].flatten())
        loss.backward()
        adam.step()
        return loss.detach()

    return [line.way(model, line["x"], step)]


LINES: dict[str, Callable[[Line], list[Way]]] = {
    "Linear": lambda line: line.by_token(nn.Linear(WIDTH, WIDTH)),
    "Embedding": lambda line: line.by_token(nn.Embedding(10_000, WIDTH)),
    "LayerNorm": lambda line: line.by_token(nn.LayerNorm(WIDTH)),
    "RMSNorm": lambda line: line.by_token(nn.RMSNorm(WIDTH)),
    "BatchNorm1d": lambda line: line.by_token(nn.BatchNorm1d(WIDTH)),
    "MinGRU": lambda line: [line.padded(MinGRU()), line.padded(LogSpaceMinGRU())],
    "MaxPool1d": lambda line: line.channels_first(nn.MaxPool1d(3, 2, 1)),
    "AvgPool1d": lambda line: line.channels_first(nn.AvgPool1d(3, 2, 1)),
    "ConvTranspose1d": lambda line: line.channels_first(nn.ConvTranspose1d(WIDTH, WIDTH, 4, 2, 1)),
    "MultiheadAttention": attention,
    "TransformerEncoder": encoder,
    "TransformerDecoder": decoder,
    "TransformerCausal": causal_encoder,
    "RNN": lambda line: line.recurrent(nn.RNN(128, 128)),
    "GRU": lambda line: line.recurrent(nn.GRU(128, 128)),
    "LSTM": lambda line: line.recurrent(nn.LSTM(128, 128)),
    "Conv1d": lambda line: line.channels_first(nn.Conv1d(128, 128, 5, padding=2)),
    "DepthwiseConv1d": lambda line: line.channels_first(
        nn.Conv1d(WIDTH, WIDTH, 15, padding=7, groups=WIDTH)
    ),
    "CTC": ctc,
    "CRF": crf,
    "WordModelStep": word_model,
}

if __name__ == "__main__":
    serve_table(lambda name: LINES[name](Line(name)))
