"""Teaches a made-up format from 100 generated examples, and asks 20 more in transformers.

usage: completion_check.py SPOOL_FINETUNE MODEL [SEED]
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

rng = random.Random(int(sys.argv[3]) if len(sys.argv) > 3 else 0)
PEOPLE = "Ada Boris Chen Dara Emil Farah Goran Hana Ivo Jules Kira Lars Mona Nils Olga Pavel"
THINGS = "lamps pears nails books ropes cups drums tiles boats coats forks maps"
TOWNS = "Oslo Lima Cairo Porto Perth Quito Riga Turin Osaka Leeds"


def example() -> dict[str, str]:
    person, thing, town = (rng.choice(words.split()) for words in (PEOPLE, THINGS, TOWNS))
    count = rng.randint(2, 999)
    return {
        "prompt": f"{person} wants {count} {thing} sent to {town}.",
        "completion": f" ORDER[{town}|{thing} x{count}|for {person}]",
    }


rows = [example() for _ in range(120)]
with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "train").write_text("".join(json.dumps(row) + "\n" for row in rows[:100]))
    task = ["--task", "complete", "--train", f"{scratch}/train", "--out", f"{scratch}/out"]
    subprocess.run([sys.argv[1], "train", "--model", sys.argv[2], *task], check=True)
    tokenizer = AutoTokenizer.from_pretrained(f"{scratch}/out")
    model = AutoModelForCausalLM.from_pretrained(f"{scratch}/out")
    right = 0
    for row in rows[100:]:
        ids = model.generate(**tokenizer(row["prompt"], return_tensors="pt"), max_new_tokens=40)[0]
        right += tokenizer.decode(ids) == row["prompt"] + row["completion"] + tokenizer.eos_token
print(f"{right} of 20 are exact, and stop")
