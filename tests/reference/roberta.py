"""A tiny RoBERTa folder with random weights, a second BPE in Llama 3's style, and their results."""

import json
from pathlib import Path

import tokenizers as tk
import torch
import transformers as tf
from tokenizers import pre_tokenizers as cuts

from common import Results

HERE = Path(__file__).parent
TEXTS = [
    "The other cat's hat isn't there:  1234 cats,\n\n then  <mask> hats ",
    "",
    "a<pad>b </s>é中😀 \u180e\u00a0x \U000105c0a\U00011f50",
    "thethethe aaaaaaa",
]
WORDS = r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+(?!\S)|\s+"


def trained() -> tk.Tokenizer:
    tokenizer = tk.Tokenizer(tk.models.BPE())
    tokenizer.pre_tokenizer = cuts.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tk.decoders.ByteLevel()
    mask = tk.AddedToken("<mask>", lstrip=True, special=True)
    trainer = tk.trainers.BpeTrainer(
        vocab_size=300,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>", mask],
        initial_alphabet=cuts.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(TEXTS, trainer)
    return tokenizer


def pieces(name: str, tokenizer: tk.Tokenizer) -> Results:
    found = {}
    for i, text in enumerate(TEXTS):
        e = tokenizer.encode(text)
        ends = [[len(text[: pair[side]].encode()) for pair in e.offsets] for side in (0, 1)]
        words = [-1 if word is None else word for word in e.word_ids]
        found[f"{name}.{i}"] = torch.tensor([e.ids, words, *ends])
    pair = tokenizer.encode(TEXTS[3], TEXTS[2])
    return found | {f"{name}.pair": torch.tensor([pair.ids, pair.type_ids])}


def split_style() -> tk.Tokenizer:
    tokenizer = trained()
    last = cuts.ByteLevel(add_prefix_space=False, use_regex=False)
    split = cuts.Split(tk.Regex(WORDS), "isolated")
    tokenizer.pre_tokenizer = cuts.Sequence([cuts.Digits(individual_digits=False), split, last])
    template = tk.processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 0)])
    untrimmed = tk.processors.ByteLevel(trim_offsets=False)
    tokenizer.post_processor = tk.processors.Sequence([untrimmed, template])
    tokenizer.model.ignore_merges = True
    tokenizer.save(str(HERE / "split-tokenizer.json"), pretty=False)
    return tokenizer


def results() -> Results:
    torch.manual_seed(0)
    bpe = json.loads(trained().to_str())["model"]
    mask = tf.AddedToken("<mask>", lstrip=True, special=True)
    merges = [tuple(merge) for merge in bpe["merges"]]
    tokenizer = tf.RobertaTokenizer(bpe["vocab"], merges, mask_token=mask)
    sizes = {"hidden_size": 8, "intermediate_size": 12, "num_attention_heads": 2}
    config = tf.RobertaConfig(
        vocab_size=300, num_hidden_layers=1, max_position_embeddings=66, num_labels=3, **sizes
    )
    model = tf.RobertaForSequenceClassification(config).float().eval()
    for weight in model.parameters():
        torch.nn.init.uniform_(weight, -0.7, 0.7)
    model.save_pretrained(HERE / "tiny-roberta")
    tokenizer.save_pretrained(HERE / "tiny-roberta")
    tokenizer.backend_tokenizer.save(str(HERE / "tiny-roberta/tokenizer.json"), pretty=False)
    logits = [model(**tokenizer(text, return_tensors="pt")).logits.detach() for text in TEXTS]
    wordpiece = tk.Tokenizer.from_file(str(HERE / "tiny-bert/tokenizer.json"))
    return {
        **{f"text.{i}": torch.tensor([*t.encode()]).byte() for i, t in enumerate(TEXTS)},
        **pieces("tiny-roberta", tokenizer.backend_tokenizer),
        **pieces("split-tokenizer.json", split_style()),
        **pieces("tiny-bert", wordpiece),
        "logits": torch.cat(logits),
    }
