"""Two tiny folders with random weights, as transformers saves them, and its results for them."""

from pathlib import Path
from string import ascii_lowercase

import torch
import transformers as tf
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy

from common import Results

TOKENS = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *ascii_lowercase, *".,'=[]中文É"],
    *[f"##{letter}" for letter in ascii_lowercase + "é"],
    *["the", "The", "un", "##able", "##ing", "caf", "##\u0307"],
]
TEXTS = [
    "The unable café, isn't CAFÉ.",
    "",
    "a[MASK]b [mask] [CLS",
    "中文x\u00a0y\tz\u200bw\x00v\ufffd a≠b",
    "İ É e\u0301 ß 😀a a\u2e43b",
    "a" * 100 + " " + "b" * 101,
]
PAIR_LIMITS = [3, 8, 9, 20, 30]
LABELS = {0: "O", 1: "B-X", 2: "I-X"}


def tokenized(tokenizer: tf.BertTokenizer, name: str) -> Results:
    pairs = [
        tokenizer(TEXTS[0], TEXTS[2], truncation=True, max_length=limit) for limit in PAIR_LIMITS
    ]
    words = tokenizer(TEXTS, is_split_into_words=True)
    return {
        f"{name}.encodings.{i}": torch.tensor(
            [e.ids, e.type_ids, [-1 if word is None else word for word in e.word_ids]]
        )
        for i, e in enumerate(b.encodings[0] for b in [*map(tokenizer, TEXTS), *pairs, words])
    }


def computed(model: tf.PreTrainedModel, tokenizer: tf.BertTokenizer, name: str) -> Results:
    folder = Path(__file__).with_name(name)
    for weight in model.float().parameters():
        torch.nn.init.uniform_(weight, -0.7, 0.7)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)

    batch = tokenizer(TEXTS[:3], TEXTS[2:5], padding=True, truncation=True, max_length=24)
    logits = model.eval()(**batch.convert_to_tensors("pt")).logits
    if logits.dim() == 3:
        logits = logits[batch["attention_mask"].bool()]
    cross_entropy(logits, torch.arange(len(logits)) % 3).backward()
    weights = load_file(folder / "model.safetensors")
    return {
        **tokenized(tokenizer, name),
        f"{name}.logits": logits.detach(),
        **{f"{name}.stepped.{key}": weights[key] - w.grad for key, w in model.named_parameters()},
    }


def results() -> Results:
    torch.manual_seed(0)
    vocab = {token: i for i, token in enumerate(TOKENS)}
    shared = {"vocab_size": len(vocab), "max_position_embeddings": 24, "id2label": LABELS}
    bert = tf.BertConfig(
        hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=12, **shared
    )
    distilbert = tf.DistilBertConfig(dim=8, n_layers=1, n_heads=2, hidden_dim=12, **shared)
    return {
        **{
            f"text.{i}": torch.tensor(list(t.encode()), dtype=torch.uint8)
            for i, t in enumerate(TEXTS)
        },
        **computed(tf.BertForSequenceClassification(bert), tf.BertTokenizer(vocab), "tiny-bert"),
        **computed(
            tf.DistilBertForTokenClassification(distilbert),
            tf.DistilBertTokenizer(vocab, do_lower_case=False),
            "tiny-distilbert",
        ),
    }
