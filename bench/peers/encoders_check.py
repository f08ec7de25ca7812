"""Compares spool-finetune's embeddings and entities with sentence-transformers' and transformers'.

usage: encoders_check.py SPOOL_FINETUNE FILE.conllu NER_MODEL EMBEDDING_MODEL...
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from transformers import pipeline

lines = Path(sys.argv[2]).read_text().splitlines()
texts = [line[9:] for line in lines if line.startswith("# text = ")][:300]
texts += ["  Zoë Ångström flew to 東京 with Łukasz <pad>. ", ""]


def ask(command: str, model: str, field: str, given: list[str]) -> list[Any]:
    arguments = [sys.argv[1], command, "--model", model, "--json", "--", *given]
    output = subprocess.run(arguments, capture_output=True, check=True).stdout
    return [json.loads(line)[field] for line in output.splitlines()]


for model in sys.argv[4:]:
    given = [*texts, " ".join(texts)]
    theirs = SentenceTransformer(model).encode(given, convert_to_tensor=True)
    ours = torch.tensor(ask("embed", model, "embedding", given))
    print(f"{model}: embeddings within {(ours - theirs).abs().max():.1e}")

find = pipeline("ner", sys.argv[3], aggregation_strategy="first")
differing, count, gap = 0, 0, 0.0
for text, found in zip(texts, ask("entities", sys.argv[3], "entities", texts), strict=True):
    wanted = find(text) if text else []
    at = [len(text[:i].encode()) for i in range(len(text) + 1)]
    spans = [(at[e["start"]], at[e["end"]], e["entity_group"]) for e in wanted]
    differing += spans != [(e["start"], e["end"], e["label"]) for e in found]
    count += len(spans)
    for a, b in zip(wanted, found, strict=False):
        gap = max(gap, abs(a["score"] - b["probability"]))
print(f"{count} entities; {differing} of {len(texts)} texts differ; probabilities within {gap:.1e}")
