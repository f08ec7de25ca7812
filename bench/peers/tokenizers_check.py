"""Compares spool-finetune's ids with transformers', and its speed with that of tokenizers.

usage: tokenizers_check.py SPOOL_FINETUNE DATA MODEL...    (DATA has names/ and ud-ewt/)
"""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

os.environ["TOKENIZERS_PARALLELISM"] = "false"

from transformers import AutoTokenizer

program, data = sys.argv[1], Path(sys.argv[2])
rng = random.Random(0)
MARKS = [" ", "  ", "\t", "'s", "'LL", "12", "\u00a0", "\u180e", "<mask>", "</s>", "<|endoftext|>"]


def random_text() -> str:
    codes = [rng.randrange(1, rng.choice([0x80, 0x800, 0xD800, 0x20000])) for _ in range(12)]
    letters = [chr(c) for c in codes if c not in (10, 13, 0xFEFF) and not 0xD800 <= c < 0xE000]
    return "".join(rng.choice(MARKS) if rng.random() < 0.3 else letter for letter in letters)


def tokenize(model: str, texts: list[str]) -> tuple[list[list[int]], float]:
    start = time.perf_counter()
    command = [program, "tokenize", "--model", model]
    lines = "".join(f"{text}\n" for text in texts).encode()
    output = subprocess.run(command, input=lines, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - start
    return [json.loads(line)["ids"] for line in output.splitlines()], seconds


def lines_in(pattern: str) -> list[str]:
    return [line for path in sorted(data.glob(pattern)) for line in path.read_text().splitlines()]


sets = {
    "treebank": [line[9:] for line in lines_in("ud-ewt/*.conllu") if line.startswith("# text = ")],
    "surnames": lines_in("names/*.txt"),
    "random": [random_text() for _ in range(20_000)],
}
for model in sys.argv[3:]:
    tokenizer = AutoTokenizer.from_pretrained(model)
    for name, texts in sets.items():
        pairs = zip(tokenize(model, texts)[0], tokenizer(texts).input_ids, strict=True)
        print(f"{model}, {name}: {sum(a != b for a, b in pairs)} of {len(texts)} differ")
    many = sets["treebank"] * 20
    start = time.perf_counter()
    tokenizer.backend_tokenizer.encode_batch_fast(many)
    theirs = time.perf_counter() - start
    ours = tokenize(model, many)[1] - tokenize(model, [])[1]  # with the reading and the JSON
    print(f"{model}: spool {ours:.2f} s, tokenizers {theirs:.2f} s, ratio {theirs / ours:.2f}")
