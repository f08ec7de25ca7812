"""PyTorch's side of a training workload. usage: pytorch.py THREADS FILE

The file holds spool's first weights and its batches. PyTorch gets fused Adam, and two modes:
packed, and padded, which lets padding into a recurrent state but can use oneDNN's fused layers.
A CPU with bfloat16 instructions gets a third: padded, under autocast.
"""

import sys
from contextlib import nullcontext
from functools import cache

from protocol import optional_imports, peak_memory_of, seconds, serve

with optional_imports():
    import torch
    from safetensors import safe_open
    from safetensors.torch import load_file
    from torch import Tensor, nn
    from torch.nn.utils.rnn import PackedSequence, pack_sequence, pad_sequence

# The ids, where the padding is, and the labels.
Batch = tuple[Tensor | PackedSequence, Tensor, Tensor]


class Model(nn.Module):
    def __init__(self, kind: str, layers: int, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.table = nn.Embedding(*weights["table.weight"].shape)
        self.head = nn.Linear(*weights["head.weight"].T.shape)
        width = self.table.embedding_dim
        if kind == "Transformer":
            layer = nn.TransformerEncoderLayer(
                width, 4, len(weights["encoder.layers.0.linear1.bias"]), 0.0
            )
            self.encoder = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        else:
            hidden = weights["encoder.weight_hh_l0"].shape[1]
            self.encoder = getattr(nn, kind)(
                width, hidden, layers, bidirectional=self.head.in_features > hidden
            )
        self.load_state_dict(weights)

    def features(self, ids: Tensor | PackedSequence, padding: Tensor, per_token: bool) -> Tensor:
        if isinstance(self.encoder, nn.TransformerEncoder):
            return self.encoder(self.table(ids), src_key_padding_mask=padding).flatten(0, 1)
        packed = isinstance(ids, PackedSequence)
        x = PackedSequence(self.table(ids.data), *ids[1:]) if packed else self.table(ids)
        output, state = self.encoder(x)
        if per_token:
            return output.data if packed else output.flatten(0, 1)
        h = state[0] if isinstance(state, tuple) else state
        return torch.cat((h[-2], h[-1]), 1) if self.encoder.bidirectional else h[-1]

    def forward(self, ids: Tensor | PackedSequence, padding: Tensor, labels: Tensor) -> Tensor:
        features = self.features(ids, padding, per_token=len(labels) != len(padding))
        return nn.functional.cross_entropy(self.head(features), labels)


def collate(ids: Tensor, lengths: Tensor, labels: Tensor, mode: str) -> Batch:
    def join(rows: Tensor) -> Tensor | PackedSequence:
        sequences = list(rows.split(lengths.tolist()))
        if mode == "packed":
            return pack_sequence(sequences, enforce_sorted=False)
        return pad_sequence(sequences)

    padding = torch.arange(int(lengths.max())) >= lengths[:, None]
    if len(labels) == len(ids):
        labels = join(labels).data
        if mode != "packed":
            labels = labels.masked_fill(padding.T, -100).flatten()
    return join(ids), padding, labels


class Trainer:
    def __init__(self, path: str, mode: str) -> None:
        file, about = load_file(path), safe_open(path, "pt").metadata()
        weights = {name: tensor for name, tensor in file.items() if "/" not in name}
        self.model = Model(about["encoder"], int(about["layers"]), weights)
        self.optimizer = torch.optim.Adam(self.model.parameters(), fused=True)
        self.autocast = mode == "autocast"
        self.batches = [
            collate(file[f"ids/{i}"], file[f"lengths/{i}"], file[f"labels/{i}"], mode)
            for i in range((len(file) - len(weights)) // 3)
        ]

    def run(self) -> None:
        for batch in self.batches:
            self.optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16) if self.autocast else nullcontext():
                loss = self.model(*batch)
            loss.backward()
            self.optimizer.step()


@cache
def trainer(mode: str) -> Trainer:
    return Trainer(sys.argv[2], mode)


def peak_memory(mode: str) -> float:
    torch.optim.Adam([torch.zeros(1)], fused=True).step()  # it imports much on its first use
    return peak_memory_of(lambda: seconds(trainer(mode).run, 3))


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    serve(
        has_bfloat16=lambda: int(torch.cpu.get_capabilities().get("avx512_bf16", False)),
        loss=lambda mode: trainer(mode).model(*trainer(mode).batches[0]).item(),
        time=lambda mode: seconds(trainer(mode).run) / len(trainer(mode).batches),
        memory=peak_memory,
    )
