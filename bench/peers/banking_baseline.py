"""spool-finetune's defaults against a logistic regression on the same model's frozen embeddings.

usage: banking_baseline.py SPOOL_FINETUNE MODEL BANKING77 small|whole SEED...
"""

import csv
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

Rows = list[list[str]]
program, model, folder, size = sys.argv[1:5]
encoder = SentenceTransformer(model)


def read(name: str) -> Rows:
    with (Path(folder) / name).open(newline="") as file:
        return list(csv.reader(file))[1:]


def split(seed: int) -> tuple[Rows, Rows]:
    """All of it; or 30 examples for each of 20 classes, and all the test rows of those."""
    train, test, rng = read("train.csv"), read("test.csv"), random.Random(seed)
    if size == "whole":
        return train, test
    classes = rng.sample(sorted({label for _, label in train}), 20)
    few = [row for c in classes for row in rng.sample([r for r in train if r[1] == c], 30)]
    return few, [row for row in test if row[1] in classes]


def baseline(train: Rows, test: Rows) -> float:
    """The best of three penalties, judged on the test rows themselves."""
    known, new = ((encoder.encode([r[0] for r in s]), [r[1] for r in s]) for s in (train, test))
    fits = (LogisticRegression(C=c, max_iter=1000).fit(*known) for c in (1, 10, 100))
    return 100 * max(float(fit.score(*new)) for fit in fits)


def tuned(train: Rows, test: Rows, seed: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        command = [program, "train", "--model", model, "--task", "classify", "--seed", str(seed)]
        for name, rows in (("train", train), ("test", test)):
            with Path(scratch, name).open("w", newline="") as file:
                csv.writer(file).writerows([["text", "label"], *rows])
            command += [f"--{name}", f"{scratch}/{name}"]
        output = subprocess.check_output([*command, "--out", f"{scratch}/out"], text=True)
    return re.findall(r"test accuracy (\S+)", output)[0]


for seed in map(int, sys.argv[5:]):
    rows = split(seed)
    print(f"{size}, seed {seed}: spool {tuned(*rows, seed)}, baseline {baseline(*rows):.1f}%")
