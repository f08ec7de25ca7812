"""The other side of bench/bert.cpp. usage: transformers_bert.py MODEL FILE

MODEL is a folder that also has onnx/model.onnx. Grouped batches are sorted by length.
"""

import sys
from collections.abc import Callable
from functools import cache, partial

from protocol import optional_imports, peak_memory_of, seconds, serve

with optional_imports():
    import torch  # first: conda's needs a newer libstdc++ than the one that onnxruntime would load

    # isort: split
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model
    from safetensors.torch import load_file
    from torch import Tensor
    from torch.nn.utils.rnn import pad_sequence
    from transformers import BertForTokenClassification, logging

logging.set_verbosity_error()
logging.disable_progress_bar()
torch.set_num_threads(1)
file = load_file(sys.argv[2])
sentences = list(file["ids"].split(file["lengths"].tolist()))


def batches(rows: list[Tensor], size: int) -> list[Tensor]:
    return [pad_sequence(rows[at : at + size], True) for at in range(0, len(rows), size)]


@cache
def trainer() -> tuple[BertForTokenClassification, torch.optim.AdamW]:
    model = BertForTokenClassification.from_pretrained(sys.argv[1], num_labels=17).train()
    return model, torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)


def train(rows: list[Tensor]) -> float:
    model, optimizer = trainer()

    def epoch() -> None:
        for ids in batches(rows, 32):
            optimizer.zero_grad()
            model(ids, ids > 0, labels=(ids % 17).masked_fill(ids == 0, -100)).loss.backward()
            optimizer.step()

    return seconds(epoch) / (len(rows) / 32)


def infer(session: onnxruntime.InferenceSession, size: int) -> float:
    feeds = [
        {"input_ids": ids, "attention_mask": (ids > 0) * 1, "token_type_ids": ids * 0}
        for ids in (batch.numpy() for batch in batches(sentences, size)[:32])
    ]
    return seconds(lambda: [session.run(None, feed) for feed in feeds]) / len(feeds)


@cache
def fastest_inference(size: int) -> Callable[[], float]:
    """As exported, or with ONNX Runtime's own fusions for BERT."""
    path = f"{sys.argv[1]}/onnx/model.onnx"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graphs = (path, optimize_model(path, opt_level=0).model.SerializeToString())
    runs = (partial(infer, onnxruntime.InferenceSession(graph, options), size) for graph in graphs)
    return min(runs, key=lambda run: min(run(), run()))


torch.optim.AdamW([torch.zeros(1)], fused=True).step()  # it imports much on its first use
serve(
    memory=lambda: peak_memory_of(lambda: train(sentences)),
    padded=lambda: train(sentences),
    grouped=lambda: train(sorted(sentences, key=len)),
    onnx=lambda size: fastest_inference(int(size))(),
)
