"""RNN, GRU and LSTM over the grid of their options."""

from functools import partial
from itertools import product
from typing import Any

from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from common import Results, fill, leaf, values_and_gradients

CELLS: dict[str, Any] = {
    "tanh": nn.RNN,
    "relu": partial(nn.RNN, nonlinearity="relu"),
    "gru": nn.GRU,
    "lstm": nn.LSTM,
    "projected": partial(nn.LSTM, proj_size=2),
}
LENGTHS = (2, 4, 1)


def run(cell: str, depth: str, directions: int, bias: int, state: int) -> Tensor:
    layers = 1 if depth == "one" else 2
    # Dropping everything is the one rate that does not depend on the generator.
    dropout = float(depth == "dropped")
    rnn = CELLS[cell](2, 3, layers, bias=bool(bias), dropout=dropout, bidirectional=directions == 2)
    parameters = fill(rnn)
    xs = [leaf(n, 2, key=100 + i) for i, n in enumerate(LENGTHS)]
    lstm = isinstance(rnn, nn.LSTM)
    sizes = [rnn.proj_size or 3, 3] if lstm else [3]
    first = [leaf(layers * directions, 3, n, key=200 + i) for i, n in enumerate(sizes) if state]
    given = None if not state else tuple(first) if lstm else first[0]
    output, last = rnn(pack_sequence(xs, enforce_sorted=False), given)
    outputs = [*unpack_sequence(output), *(last if lstm else [last])]
    return values_and_gradients(outputs, [*xs, *first, *parameters])


def results() -> Results:
    grid = product(CELLS, ("one", "two", "dropped"), (1, 2), (0, 1), (0, 1))
    return {
        " ".join(map(str, case)): run(*case)
        for case in grid
        if case[1] != "dropped" or case[2:] == (1, 1, 1)
    }
