"""spool-finetune's recipe for tagging, in transformers.

usage: finetune_recipe.py MODEL TRAIN.conllu TEST.conllu [SEED]
"""

import sys
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForTokenClassification, AutoTokenizer

EPOCHS, LR, BATCH = 3, 2e-4, 32
Sample = tuple[Tensor, Tensor]


def read(path: str) -> list[list[list[str]]]:
    blocks = Path(path).read_text().strip().split("\n\n")
    rows = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    return [[row for row in sentence if row[0].isdigit()] for sentence in rows]


def encode(sentence: list[list[str]]) -> Sample:
    pieces = tokenizer([row[1] for row in sentence], is_split_into_words=True)
    words = pieces.word_ids()
    labels = [
        -100 if word in (None, before) else tags.index(sentence[word][3])
        for before, word in zip([None, *words], words, strict=False)
    ]
    return torch.tensor(pieces["input_ids"]), torch.tensor(labels)


def run(samples: list[Sample]) -> tuple[Tensor, Tensor]:
    """Each word's logits and label. Parts of like lengths save time, and change no result."""
    ordered, parts = sorted(samples, key=lambda sample: len(sample[0])), []
    for at in range(0, len(ordered), 8):
        ids = pad_sequence([ids for ids, _ in ordered[at : at + 8]], True)
        labels = pad_sequence([labels for _, labels in ordered[at : at + 8]], True, -100)
        parts.append((model(ids, ids > 0).logits[labels >= 0], labels[labels >= 0]))
    return torch.cat([part[0] for part in parts]), torch.cat([part[1] for part in parts])


torch.manual_seed(int(sys.argv[4]) if len(sys.argv) > 4 else 0)
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
tags = sorted({row[3] for sentence in read(sys.argv[2]) for row in sentence})
train, test = ([encode(sentence) for sentence in read(path)] for path in sys.argv[2:4])
model = AutoModelForTokenClassification.from_pretrained(sys.argv[1], num_labels=len(tags)).train()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(train)).split(BATCH)]
for step, batch in enumerate(batches):
    done = (step + 0.5) / len(batches)
    optimizer.param_groups[0]["lr"] = LR * min(done / 0.1, (1 - done) / 0.9)
    optimizer.zero_grad()
    cross_entropy(*run([train[i] for i in batch])).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
model.eval()
with torch.inference_mode():
    logits, labels = run(test)
print(f"test accuracy {100 * (logits.argmax(1) == labels).double().mean():.2f}%")
