"""PyTorch's side of the Tree-LSTM in examples/trees/model.hpp. usage: pytorch_trees.py FILE"""

import sys
from collections.abc import Iterator

from protocol import optional_imports, seconds, serve

with optional_imports():
    import torch
    from safetensors.torch import load_file
    from torch import Tensor, sigmoid, tanh
    from torch.nn.functional import cross_entropy, embedding, linear

torch.set_num_threads(1)
file = load_file(sys.argv[1])
prefix, labels = file.pop("trees").tolist(), file.pop("labels")
weights = {name: tensor.requires_grad_() for name, tensor in file.items()}
words = torch.tensor([token for token in prefix if token >= 0])


def layer(name: str, x: Tensor) -> Tensor:
    return linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def encode(nodes: Iterator[int], vectors: Iterator[Tensor]) -> tuple[Tensor, Tensor]:
    if next(nodes) >= 0:
        gates = layer("leaf", next(vectors)).chunk(3)
        c = sigmoid(gates[0]) * tanh(gates[1])
        return sigmoid(gates[2]) * tanh(c), c
    left_h, left_c = encode(nodes, vectors)
    right_h, right_c = encode(nodes, vectors)
    gates = layer("node", torch.cat((left_h, right_h))).chunk(5)
    c = sigmoid(gates[0]) * tanh(gates[1]) + sigmoid(gates[2]) * left_c
    c = c + sigmoid(gates[3]) * right_c
    return sigmoid(gates[4]) * tanh(c), c


def loss() -> Tensor:
    # One lookup for all the leaves: one each would cost PyTorch a whole table's gradient.
    nodes, vectors = iter(prefix), iter(embedding(words, weights["table.weight"]).unbind())
    logits = [layer("head", encode(nodes, vectors)[0]) for _ in labels]
    return cross_entropy(torch.stack(logits), labels)


serve(loss=lambda: loss().item(), time=lambda: seconds(lambda: loss().backward()))
