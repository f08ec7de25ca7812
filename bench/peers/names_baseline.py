"""Scores spool-names and a linear baseline on the same 90/10 splits. It needs scikit-learn.

python names_baseline.py PROGRAM FOLDER [--seeds N...] [--train="OPTIONS OF train"]
"""

import argparse
import json
import random
import resource
import shlex
import subprocess
import tempfile
import unicodedata
from pathlib import Path
from statistics import mean

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

# Each language's names.
Corpus = dict[str, list[str]]

# The manual's splits. Choose settings on others.
REPORTED_SEEDS = [7001, 7002, 7003]


def canonical(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def split(folder: Path, seed: int) -> tuple[Corpus, Corpus]:
    """Drops each language's duplicates, and keeps a tenth of the rest for the test."""
    generator = random.Random(seed)
    train, test = {}, {}
    for file in sorted(folder.glob("*.txt")):
        names = sorted({canonical(line) for line in file.read_text("utf-8").splitlines()} - {""})
        generator.shuffle(names)
        tenth = round(len(names) / 10)
        test[file.stem], train[file.stem] = names[:tenth], names[tenth:]
    return train, test


def columns(corpus: Corpus) -> tuple[list[str], list[str]]:
    names = [name for language in corpus for name in corpus[language]]
    return names, [language for language in corpus for _ in corpus[language]]


def baseline_guesses(train: Corpus, names: list[str]) -> list[str]:
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5))
    model = make_pipeline(ngrams, LinearSVC(C=0.5, random_state=0))
    return list(model.fit(*columns(train)).predict(names))


def spool_guesses(program: str, options: list[str], train: Corpus, names: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for language, known in train.items():
            Path(folder, f"{language}.txt").write_text("\n".join(known), "utf-8")
        model = f"{folder}/model"
        command = [program, "train", "--data", folder, "--out", model, "--threads", "1", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        command = [program, "predict", "--model", model, "--json"]
        lines = subprocess.check_output(command, input="\n".join(names), encoding="utf-8")
    return [json.loads(line)["predictions"][0]["label"] for line in lines.splitlines()]


def score(truth: list[str], guesses: list[str]) -> tuple[float, float]:
    return accuracy_score(truth, guesses), f1_score(truth, guesses, average="macro")


def show(title: str, scores: list[tuple[float, float]]) -> None:
    accuracy, macro_f1 = (mean(column) for column in zip(*scores, strict=True))
    print(f"{title:<18} accuracy {accuracy:.2%}  macro-F1 {macro_f1:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of spool-names")
    parser.add_argument("folder", type=Path, help="a LANGUAGE.txt for each class")
    parser.add_argument("--seeds", type=int, nargs="+", default=REPORTED_SEEDS, help="of splits")
    parser.add_argument("--train", type=shlex.split, default="--held-out 0", help="its options")
    arguments = parser.parse_args()

    baseline, spool = [], []
    for seed in arguments.seeds:
        train, test = split(arguments.folder, seed)
        names, truth = columns(test)
        baseline.append(score(truth, baseline_guesses(train, names)))
        show(f"split {seed}, baseline", baseline[-1:])
        spool.append(score(truth, spool_guesses(arguments.program, arguments.train, train, names)))
        show(f"split {seed}, spool", spool[-1:])
    show("mean, baseline", baseline)
    show("mean, spool", spool)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = (usage.ru_utime + usage.ru_stime) / len(spool)
    print(f"spool took {seconds:.1f} s of CPU time for each split")


if __name__ == "__main__":
    main()
